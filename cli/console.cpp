#include "cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <charconv>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/files.hpp"

namespace fuseplan {
namespace {

bool takes_escapes(int stream) { return isatty(stream) == 1 && environment("TERM") != "dumb"; }

/// 0 if it is not known.
int width_of(int stream) {
  const std::string columns = environment("COLUMNS");
  int width = 0;
  std::from_chars(columns.data(), columns.data() + columns.size(), width);
  winsize size{};
  return width > 0 ? width : ioctl(stream, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

/// NVRTC and the simulator tell nothing as they work, so a thread keeps the line moving.
class ProgressLine {
 public:
  void show(std::string step) {
    const std::scoped_lock lock(mutex_);
    step_ = std::move(step);
    if (!drawer_.joinable()) drawer_ = std::jthread([this](const std::stop_token& stop) { draw(stop); });
  }

  void end() { drawer_ = {}; }

 private:
  void draw(const std::stop_token& stop) {
    using std::chrono::milliseconds;
    constexpr milliseconds patience(300);
    constexpr milliseconds tick(100);
    std::unique_lock lock(mutex_);
    std::condition_variable_any timer;
    bool drawn = false;
    while (!timer.wait_for(lock, stop, drawn ? tick : patience, [&] { return stop.stop_requested(); })) {
      // A job in the background must not write over what the user is typing.
      if (const pid_t foreground = tcgetpgrp(STDERR_FILENO); foreground >= 0 && foreground != getpgrp()) continue;
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
      std::string line = fmt::format("{:.1f} s  {}", spent.count(), step_);
      if (const int width = width_of(STDERR_FILENO); width > 0 && std::ssize(line) >= width) line.resize(width - 1);
      // The cursor goes back to the start, where a crash or an interruption finds it.
      std::fputs(("\x1b[K" + line + "\r").c_str(), stderr);
      drawn = true;
    }
    if (drawn) std::fputs("\x1b[K", stderr);
  }

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::string step_;
  std::jthread drawer_;
};

ProgressLine& progress_line() {
  static ProgressLine line;
  return line;
}

}  // namespace

Terminal standard_output() {
  return {width_of(STDOUT_FILENO), takes_escapes(STDOUT_FILENO) && environment("NO_COLOR").empty()};
}

Result<void> print(std::string_view text) {
  end_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return success();
  return environment_error("can't write to standard output: {}", std::generic_category().message(errno));
}

void print_note(std::string_view line) {
  end_progress();
  std::fwrite(line.data(), 1, line.size(), stderr);
  std::fputc('\n', stderr);
}

void show_progress(std::string step) {
  if (takes_escapes(STDERR_FILENO)) progress_line().show(std::move(step));
}

void end_progress() { progress_line().end(); }

}  // namespace fuseplan
