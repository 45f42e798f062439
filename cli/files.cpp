#include "cli/files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace fuseplan {
namespace {

std::string last_failure() { return std::generic_category().message(errno); }

bool write_all(const std::filesystem::path& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

Result<std::string> read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) return input_error("can't read {}: {}", path.string(), last_failure());
  return contents;
}

Result<void> write_file(const std::filesystem::path& path, std::string_view contents) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // A device or a pipe can't be replaced, and a link should stay one.
  const bool special = fs::exists(path, ignored) && !fs::is_regular_file(path, ignored);
  const fs::path target = fs::is_symlink(path, ignored) && !special ? fs::weakly_canonical(path, ignored) : path;
  const fs::path draft = special ? path : fs::path(fmt::format("{}.{}.partial", target.string(), getpid()));
  if (write_all(draft, contents) && (special || std::rename(draft.c_str(), target.c_str()) == 0)) return success();
  Error failure = environment_error("can't write {}: {}", path.string(), last_failure());
  if (!special) fs::remove(draft, ignored);
  return failure;
}

}  // namespace fuseplan
