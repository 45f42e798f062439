#include "cli/reproduction.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <random>

#include "runtime/files.hpp"

namespace fuseplan {
namespace {

/// All is worded beforehand, since a crash may have ruined the heap. A signal handler can reach only a global.
struct Reproduction {
  std::string path, contents;
  std::string saved, unsaved;  ///< What to say if the file can be written, and if not.
} reproduction;

struct Crash {
  int signal;
  std::string_view message;
};

constexpr std::array crashes{
    Crash{SIGABRT, "error: fuseplan aborted\n"},
    Crash{SIGSEGV, "error: fuseplan crashed with a segmentation fault\n"},
    Crash{SIGBUS, "error: fuseplan crashed with a bus error\n"},
    Crash{SIGFPE, "error: fuseplan crashed with an arithmetic fault\n"},
    Crash{SIGILL, "error: fuseplan crashed with an illegal instruction\n"},
    Crash{SIGTRAP, "error: fuseplan crashed on a trap\n"},
};

/// One word of a shell command, on one line, in printable ASCII.
std::string shell_word(std::string_view word) {
  const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view("_-+=.,/:@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && word[0] != '=' && std::ranges::all_of(word, is_plain)) return std::string(word);
  const bool printable = std::ranges::all_of(word, is_printable);
  std::string text = printable ? "'" : "$'";
  for (const char c : word) {
    if (printable) {
      text += c == '\'' ? R"('\'')" : std::string(1, c);
    } else {
      const bool escaped = !is_printable(c) || c == '\'' || c == '\\';
      text += escaped ? fmt::format("\\{:03o}", static_cast<unsigned char>(c)) : std::string(1, c);
    }
  }
  return text + "'";
}

/// Up to the command's name: the folder, the variables that choose a compiler or a GPU, and this program.
std::string invocation() {
  std::error_code ignored;
  std::string text = fmt::format("cd {} && ", shell_word(std::filesystem::current_path(ignored).string()));
  for (const char* name : {"CUDA_HOME", "CUDA_VISIBLE_DEVICES", "FUSEPLAN_CACHE_DIR", "FUSEPLAN_NVRTC"}) {
    if (const char* value = std::getenv(name)) text += fmt::format("{}={} ", name, shell_word(value));
  }
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored).string();
  return text + shell_word(program.empty() ? "fuseplan" : program);
}

bool write_fully(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written <= 0) return false;
    text.remove_prefix(written);
  }
  return true;
}

void on_crash(int signal) {
  static std::atomic_flag crashed;
  // Another thread is telling of its own crash, and will end the process.
  while (crashed.test_and_set()) pause();
  if (isatty(STDERR_FILENO) == 1) write_fully(STDERR_FILENO, "\x1b[K");  // Erases any progress.
  write_fully(STDERR_FILENO, std::ranges::find(crashes, signal, &Crash::signal)->message);
  report_reproduction();
  _exit(3);
}

void catch_crashes() {
  // The crash may be that the stack has run out.
  static std::array<char, 1 << 16> spare;
  const stack_t stack{.ss_sp = spare.data(), .ss_flags = 0, .ss_size = spare.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  sigfillset(&action.sa_mask);
  for (const Crash& crash : crashes) {
    // A sanitizer's own handler has more to say.
    struct sigaction before = {};
    if (sigaction(crash.signal, nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
      sigaction(crash.signal, &action, nullptr);
  }
}

}  // namespace

void prepare_reproduction(std::string_view command, std::string_view description, std::span<const std::string> words) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(environment("TMPDIR"), ignored);
  if (folder.empty()) folder = "/tmp";
  reproduction.path = folder / fmt::format("fuseplan-failure-{:08x}.fuse", std::random_device()());
  const std::string file = shell_word(reproduction.path);
  std::string line = fmt::format("{} {} {}", invocation(), command, file);
  for (const std::string& word : words) line += " " + shell_word(word);
  reproduction.contents = fmt::format("{}\n# {}\n", description, line);
  constexpr std::string_view blame = "This looks like a fault in fuseplan.";
  reproduction.saved = fmt::format(
      "{} Please report it with the file\n  {}\nand any tensor files that you gave. This command repeats it:\n  {}\n",
      blame, file, line);
  reproduction.unsaved = fmt::format(
      "{} Your description could not be copied to\n  {}\nWith it there, this command repeats the fault:\n  {}\n", blame,
      file, line);
  catch_crashes();
}

void report_reproduction() {
  const char* const path = reproduction.path.c_str();
  const int file = open(path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  const bool saved = file >= 0 && write_fully(file, reproduction.contents);
  if (file >= 0) close(file);
  if (file >= 0 && !saved) unlink(path);
  write_fully(STDERR_FILENO, saved ? reproduction.saved : reproduction.unsaved);
}

}  // namespace fuseplan
