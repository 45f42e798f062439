#include "cli/sass.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "runtime/files.hpp"

namespace fuseplan {

Result<std::string> disassemble(std::string_view cubin) {
  if (cubin.empty()) return std::string();
  // Files with no name leave nothing behind, however the process ends.
  const File input(std::tmpfile(), std::fclose);
  const File output(std::tmpfile(), std::fclose);
  if (!input || !output || std::fwrite(cubin.data(), 1, cubin.size(), input.get()) != cubin.size() ||
      std::fflush(input.get()) != 0) {
    return environment_error("can't write a temporary file: {}", std::generic_category().message(errno));
  }
  const auto path_of = [](const File& file) { return fmt::format("/proc/self/fd/{}", fileno(file.get())); };
  std::string path = path_of(input);
  std::string only_code = "--print-code";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::shared_ptr<void> release(&actions, posix_spawn_file_actions_destroy);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  const std::string home = environment("CUDA_HOME");
  for (std::string program : {std::string("nvdisasm"), (home.empty() ? "/usr/local/cuda" : home) + "/bin/nvdisasm"}) {
    const std::array<char*, 4> words{program.data(), only_code.data(), path.data(), nullptr};
    pid_t child = 0;
    if (posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ) != 0) continue;
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) return environment_error("{} failed", program);
    return read_file(path_of(output));
  }
  return environment_error(
      "--as sass needs nvdisasm, on the PATH or under CUDA_HOME; it is in the CUDA Toolkit, and in conda-forge's "
      "cuda-nvdisasm");
}

}  // namespace fuseplan
