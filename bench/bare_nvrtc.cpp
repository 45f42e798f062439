// The least that a program can do to turn CUDA source into a cubin with the options of runtime/nvrtc.cpp.
// cold_compile.py times it beside `fuseplan compile`, and checks that the two make the same cubin.
#include <nvrtc.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: bare_nvrtc SOURCE.cu sm_90 OUT.cubin\n", stderr);
    return 2;
  }
  std::ifstream input(argv[1]);
  const std::string source(std::istreambuf_iterator<char>(input), {});
  const std::string target = std::string("--gpu-architecture=") + argv[2];
  std::vector<const char*> options{target.c_str(), "--fmad=false", "-Xptxas=-v", "--modify-stack-limit=false",
                                   "--minimal"};
  std::pair<int, int> version;
  nvrtcVersion(&version.first, &version.second);
  if (version >= std::pair(12, 9)) options.push_back("--no-cache");

  nvrtcProgram program = nullptr;
  std::size_t size = 0;
  if (!input || nvrtcCreateProgram(&program, source.c_str(), "fusion.cu", 0, nullptr, nullptr) != NVRTC_SUCCESS ||
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    std::fprintf(stderr, "can't read or compile %s\n", argv[1]);
    return 1;
  }
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  return std::ofstream(argv[3], std::ios::binary) << cubin << std::flush ? 0 : 1;
}
