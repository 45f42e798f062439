// Takes FILE FUSION DIMS. Prints the microseconds from reading the file to having the kernels loaded, the cache's disk
// hits, and whether NVRTC was loaded. The launch's shapes come from a child process, so that nothing is warmed here.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "cli/subject.hpp"
#include "runtime/files.hpp"

namespace fuseplan {
namespace {

/// In memory that the child shares.
struct Example {
  std::size_t count;
  std::array<std::array<std::int64_t, 16>, 64> sizes;
  std::array<Operand, 64> operands;
};

void work_out(const Options& options, Example& example) {
  const Fusion fusion = load_fusion(options.file, options.fusion).value();
  const Arguments named = example_launch(choose_instance(fusion, options).value()->graph, options).value();
  const std::vector<Operand> operands = fusion.in_order(named).value();
  for (Operand operand : operands) {
    std::int64_t* sizes = example.sizes.at(example.count).data();
    if (auto* tensor = std::get_if<TensorRef>(&operand.value))
      tensor->shape = {sizes, std::ranges::copy(tensor->shape, sizes).out};
    example.operands.at(example.count++) = operand;
  }
}

}  // namespace
}  // namespace fuseplan

int main(int argc, char** argv) {
  using namespace fuseplan;
  if (argc != 4) return 2;
  auto* example =
      new (mmap(nullptr, sizeof(Example), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Example{};
  if (fork() == 0) {
    work_out({.file = argv[1], .fusion = argv[2], .dims = {argv[3]}}, *example);
    return 0;
  }
  wait(nullptr);
  const Device device = Device::open().value();

  const auto start = std::chrono::steady_clock::now();
  const Executable executable(load_fusion(argv[1], argv[2]).value(), device);
  executable.workspace_bytes(std::span<const Operand>(example->operands).first(example->count)).value();
  const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;

  const bool has_nvrtc = read_file("/proc/self/maps").value().find("libnvrtc") != std::string::npos;
  fmt::print("{:.0f} {} {}\n", elapsed.count(), Cache::shared().counts().disk_hits, has_nvrtc);
}
