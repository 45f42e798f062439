#pragma once

#include <filesystem>
#include <functional>
#include <fuseplan/adt/record.hpp>
#include <fuseplan/cache.hpp>
#include <optional>

namespace fuseplan {

struct Digest {
  BOOST_HANA_DEFINE_STRUCT(Digest, (std::uint64_t, high), (std::uint64_t, low));
};

[[nodiscard]] Digest digest_of(std::string_view bytes, std::uint64_t seed = 0);

/// The cache on disk: FOLDER/KEY/NAME.entry, where an entry has a short head that tells it from the others of its key,
/// and a body. Each part has a checksum that also ties it to its key. An entry is written beside its place and then
/// renamed, so that processes need no lock.
class CacheFolder {
 public:
  CacheFolder(std::filesystem::path folder, std::int64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  /// The body of the first sound entry of `key` whose head is `wanted`. It adds to `damaged` for those that aren't
  /// sound.
  [[nodiscard]] std::optional<std::string> find(Digest key, const std::function<bool(std::string_view head)>& wanted,
                                                std::int64_t& damaged) const;
  /// Makes room if it has to.
  [[nodiscard]] bool store(Digest key, std::string_view head, std::string_view body) const;

  [[nodiscard]] CacheUsage usage() const;
  [[nodiscard]] Result<void> clear() const;

 private:
  void make_room(std::int64_t bytes) const;

  std::filesystem::path folder_;
  std::int64_t limit_;
};

}  // namespace fuseplan
