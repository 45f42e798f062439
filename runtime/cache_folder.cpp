#include "runtime/cache_folder.hpp"

#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/bytes.hpp"
#include "runtime/files.hpp"

namespace fuseplan {
namespace {

namespace fs = std::filesystem;

/// So that no store has to add up the folder, each appends a byte for each block of its entry to this file. The folder
/// is read only when the file's size says that it may be full.
constexpr const char* ledger_name = "fuseplan.ledger";
constexpr std::int64_t block_bytes = 4096;

struct Part {
  BOOST_HANA_DEFINE_STRUCT(Part, (std::uint64_t, size), (Digest, checksum));
};
constexpr std::size_t part_bytes = 24;

std::string name_of(Digest digest) { return fmt::format("{:016x}{:016x}", digest.high, digest.low); }

bool starts_with_digest(const fs::path& path) {
  const std::string name = path.filename().string();
  return std::min(name.find_first_not_of("0123456789abcdef"), name.size()) == 32;
}

std::int64_t blocks_of(std::int64_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

/// Nothing for a folder that can't be read.
std::vector<fs::path> ours_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::directory_iterator at(folder, failure); !failure && at != fs::directory_iterator(); at.increment(failure)) {
    if (starts_with_digest(at->path())) paths.push_back(at->path());
  }
  return paths;
}

struct Stored {
  fs::path path;
  std::int64_t bytes;
  std::pair<std::int64_t, std::int64_t> used;
};

/// Entries, and the drafts of those that are being written or whose writer died.
std::vector<Stored> stored_in(const fs::path& folder) {
  std::vector<Stored> all;
  for (const fs::path& key : ours_in(folder)) {
    for (fs::path& path : ours_in(key)) {
      struct stat facts{};
      if ((path.extension() != ".entry" && path.extension() != ".partial") || stat(path.c_str(), &facts) != 0) continue;
      all.push_back({std::move(path), facts.st_size, {facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec}});
    }
  }
  return all;
}

std::error_code discard(const fs::path& entry) {
  std::error_code failure;
  std::error_code not_empty;
  fs::remove(entry, failure);
  fs::remove(entry.parent_path(), not_empty);
  return failure;
}

/// Each part's checksum is the seed of the next.
void append_part(std::string& entry, std::string_view contents, Digest& chain) {
  chain = digest_of(contents, chain.low);
  append_bytes(entry, Part{contents.size(), chain});
  entry += contents;
}

std::optional<std::string> read_part(std::FILE* file, std::uint64_t file_bytes, Digest& chain) {
  std::string bytes(part_bytes, '\0');
  const auto fill = [&] { return std::fread(bytes.data(), 1, bytes.size(), file) == bytes.size(); };
  const auto part = fill() ? from_bytes<Part>(bytes) : std::nullopt;
  if (!part || part->size > file_bytes) return std::nullopt;
  bytes.resize(part->size);
  if (!fill()) return std::nullopt;
  chain = digest_of(bytes, chain.low);
  return chain == part->checksum ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

Digest digest_of(std::string_view bytes, std::uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.high64, hash.low64};
}

std::optional<std::string> CacheFolder::find(Digest key, const std::function<bool(std::string_view)>& wanted,
                                             std::int64_t& damaged) const {
  for (const fs::path& path : ours_in(folder_ / name_of(key))) {
    const File file(path.extension() == ".entry" ? std::fopen(path.c_str(), "rbe") : nullptr, std::fclose);
    struct stat facts{};
    if (!file || fstat(fileno(file.get()), &facts) != 0) continue;
    Digest chain = key;
    const auto head = read_part(file.get(), facts.st_size, chain);
    if (head && !wanted(*head)) continue;
    if (auto body = head ? read_part(file.get(), facts.st_size, chain) : std::nullopt) {
      futimens(fileno(file.get()), nullptr);
      return body;
    }
    ++damaged;
  }
  return std::nullopt;
}

void CacheFolder::make_room(std::int64_t bytes) const {
  const fs::path ledger = folder_ / ledger_name;
  const std::string marks(blocks_of(bytes), '.');
  const File file(std::fopen(ledger.c_str(), "abe"), std::fclose);
  const bool noted =
      file && std::fwrite(marks.data(), 1, marks.size(), file.get()) == marks.size() && std::fflush(file.get()) == 0;
  const std::int64_t noted_blocks = noted ? std::ftell(file.get()) : 0;
  // A new ledger knows nothing of what is there already.
  if (noted_blocks > std::ssize(marks) && noted_blocks * block_bytes <= limit_) return;

  std::vector<Stored> all = stored_in(folder_);
  std::ranges::sort(all, std::greater{}, &Stored::used);
  std::int64_t blocks = std::ssize(marks);
  std::int64_t kept = blocks;
  for (const Stored& each : all) {
    blocks += blocks_of(each.bytes);
    // A tenth is left free, so that this is seldom needed.
    if (blocks * block_bytes <= limit_ - limit_ / 10 || discard(each.path)) kept += blocks_of(each.bytes);
  }
  std::error_code ignored;
  fs::resize_file(ledger, kept, ignored);
}

bool CacheFolder::store(Digest key, std::string_view head, std::string_view body) const {
  std::string entry;
  Digest chain = key;
  append_part(entry, head, chain);
  const fs::path path = folder_ / name_of(key) / (name_of(chain) + ".entry");
  append_part(entry, body, chain);
  if (std::ssize(entry) > limit_) return false;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  make_room(std::ssize(entry));
  fs::create_directory(path.parent_path(), ignored);
  return write_files({{path, entry}}).has_value();
}

CacheUsage CacheFolder::usage() const {
  CacheUsage usage;
  for (const Stored& each : stored_in(folder_)) {
    usage.entries += each.path.extension() == ".entry" ? 1 : 0;
    usage.bytes += each.bytes;
  }
  return usage;
}

Result<void> CacheFolder::clear() const {
  for (const Stored& each : stored_in(folder_)) {
    if (const std::error_code failure = discard(each.path))
      return environment_error("can't remove {}: {}", each.path.string(), failure.message());
  }
  std::error_code ignored;
  fs::remove(folder_ / ledger_name, ignored);
  return success();
}

}  // namespace fuseplan
