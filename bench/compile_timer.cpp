// Takes ARCHITECTURE. For each three lines of input, FILE, FUSION and DIMS, it goes from the file's text to a cubin
// with no cache, and prints the CPU seconds, the wall seconds and the number of kernels. compile_race.py drives it.
#include <chrono>
#include <ctime>
#include <iostream>

#include "bench/example_plan.hpp"
#include "runtime/compile.hpp"
#include "runtime/files.hpp"

namespace fuseplan {
namespace {

/// Gives the number of kernels.
Result<std::size_t> compile_afresh(const Fusion& fusion, const Plan& plan, Operands arguments) {
  BOOST_OUTCOME_TRY(compile_plan(fusion, plan, arguments, {.cache = Cache::none()}));
  return plan.kernels.size();
}

Result<void> time_requests(const std::string& architecture) {
  BOOST_OUTCOME_TRY(const Target target, target_named(architecture));
  Options options{.dims = {""}};
  while (getline(std::cin, options.file) && getline(std::cin, options.fusion) && getline(std::cin, options.dims[0])) {
    BOOST_OUTCOME_TRY(const std::string text, read_file(options.file));
    const std::clock_t cpu_start = std::clock();
    const auto wall_start = std::chrono::steady_clock::now();
    BOOST_OUTCOME_TRY(const std::size_t kernels, with_example_plan(text, options, target, compile_afresh));
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - wall_start;
    const double cpu = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    std::cout << cpu << ' ' << wall.count() << ' ' << kernels << '\n' << std::flush;
  }
  return success();
}

}  // namespace
}  // namespace fuseplan

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: compile_timer ARCHITECTURE\n";
    return 2;
  }
  if (const auto timed = fuseplan::time_requests(argv[1]); !timed) {
    std::cerr << show(timed.error()) << '\n';
    return 1;
  }
}
