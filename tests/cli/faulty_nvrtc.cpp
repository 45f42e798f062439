// A stand-in for NVRTC, which goes wrong in the way that the source's first line names: the fusion's name is there.
#include <nvrtc.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

namespace {

int use_stack(int depth) {
  std::array<volatile char, 4096> frame{};
  return depth < 0 ? 0 : use_stack(depth + 1) + frame[0];
}

nvrtcResult none(std::size_t* size) {
  *size = 0;
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's names.
nvrtcResult nvrtcCreateProgram(nvrtcProgram*, const char* source, const char*, int, const char* const*,
                               const char* const*) {
  const std::string_view text = source;
  if (text.starts_with("// crash")) std::raise(SIGSEGV);
  if (text.starts_with("// abort")) std::abort();
  if (text.starts_with("// overflow")) use_stack(0);
  if (text.starts_with("// throw")) throw std::logic_error("from the stand-in");
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) { return NVRTC_ERROR_COMPILATION; }

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  *architectures = 90;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult) { return "refused by the stand-in"; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, std::size_t* size) { return none(size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, std::size_t* size) { return none(size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, std::size_t* size) { return none(size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram, char*) { return NVRTC_SUCCESS; }
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
