#pragma once

#include <list>
#include <mutex>

#include "codegen/call/launch_program.hpp"
#include "codegen/language/language.hpp"
#include "runtime/cache_folder.hpp"
#include "runtime/nvrtc.hpp"

namespace fuseplan {

/// All that a launch needs of a variant, so that a hit needs neither the planner nor NVRTC.
struct CompiledVariant {
  LaunchProgram program;
  CompiledModule module;
};

/// What the variants of a fusion depend on. Their guards tell them apart.
struct CacheKey {
  BOOST_HANA_DEFINE_STRUCT(CacheKey, (std::string, description), (TensorForms, forms), (Target, target),
                           (bool, general), (std::vector<std::string>, nvrtc_options), (std::string, nvrtc_build),
                           (std::string, fuseplan_build));
};

[[nodiscard]] Digest digest_of(const CacheKey& key);

/// A digest of the compiled code of the planner and the runtime.
[[nodiscard]] std::string_view fuseplan_build();

struct Cache::State {
  using Suits = std::function<bool(const LaunchProgram&)>;

  explicit State(CacheOptions chosen);

  /// Null for a miss.
  [[nodiscard]] std::shared_ptr<const CompiledVariant> find(Digest key, const Suits& suits);
  void store(Digest key, const std::shared_ptr<const CompiledVariant>& variant);

  const CacheOptions options;
  const std::optional<CacheFolder> folder;

  std::mutex mutex;  ///< For the rest.
  CacheCounts counts;
  std::list<std::pair<Digest, std::shared_ptr<const CompiledVariant>>> held;  ///< The most recently used first.
  std::int64_t held_bytes = 0;

 private:
  void hold(Digest key, const std::shared_ptr<const CompiledVariant>& variant);
};

}  // namespace fuseplan
