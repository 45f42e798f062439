// Compares kernels with the evaluator on random descriptions, and writes each failing one, shrunk, as a .fuse file.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <chrono>
#include <csignal>
#include <fstream>

#include "tests/fuzz/case.hpp"

namespace {

using namespace fuseplan::fuzz;

struct Settings {
  std::uint64_t seed = 1;
  std::uint64_t count = 100;
  double seconds = 0;
  std::string folder = ".";
  bool verbose = false;
};

/// For the message after a crash.
std::uint64_t current_seed = 0;  // NOLINT(*-avoid-non-const-global-variables)

void report_crash(int signal) {
  fmt::print(stderr, "signal {} in the case with --seed {}\n", signal, current_seed);  // NOLINT(*-signal-handler)
  std::_Exit(1);
}

int fuzz(const Settings& settings) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  std::uint64_t done = 0;
  std::uint64_t failed = 0;
  for (; settings.seconds > 0 ? elapsed() < settings.seconds : done < settings.count; ++done) {
    current_seed = settings.seed + done;
    const Case trial = generate(current_seed);
    if (settings.verbose) std::cout << report(trial, "running") << std::flush;
    if (fault_of(trial).empty()) continue;
    ++failed;
    const Case smallest = shrink(trial);
    const std::string text = report(smallest, fault_of(smallest));
    std::ofstream(fmt::format("{}/fuzz-{}.fuse", settings.folder, trial.seed)) << text;
    std::cout << text << '\n' << std::flush;
  }
  fmt::print("seeds {} to {}, in {:.0f} s\n{} passed, {} failed\n", settings.seed, settings.seed + done - 1, elapsed(),
             done - failed, failed);
  return failed == 0 && done > 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Compares generated kernels with the evaluator on random descriptions.");
  app.add_option("--seed", settings.seed, "The first case's seed; the next has the next");
  app.add_option("--count", settings.count, "How many cases");
  app.add_option("--seconds", settings.seconds, "Run for this long instead");
  app.add_option("-o,--output", settings.folder, "The folder for failing cases")->check(CLI::ExistingDirectory);
  app.add_flag("--verbose", settings.verbose, "Print each case before it runs");
  CLI11_PARSE(app, argc, argv);
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE}) std::signal(signal, report_crash);
  return fuzz(settings);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << " in the case with --seed " << current_seed << '\n';
  return 1;
}
