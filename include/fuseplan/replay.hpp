#pragma once

#include <fuseplan/executable.hpp>

namespace fuseplan {

/// Launches that are recorded to run one after another. One thread may use it at a time.
class Sequence {
 public:
  struct State;
  Sequence();
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&& other) noexcept;
  ~Sequence();

  /// Checks and records a launch, and compiles what it needs. The addresses and numbers are copied.
  [[nodiscard]] Result<void> add(const Executable& executable, Operands arguments, Operands results);
  /// Recording much the same launches again then allocates nothing.
  void clear();
  [[nodiscard]] std::size_t size() const;

  [[nodiscard]] State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

struct GraphCounts {
  std::int64_t hits = 0, misses = 0;
  std::int64_t instantiations = 0;  ///< One for each miss, and one where a hit's kernels can't be updated in place.
  std::int64_t node_updates = 0;
  std::int64_t evictions = 0;
};

/// Launches sequences as CUDA graphs, of which it keeps the `capacity` most recently used. A graph is found by its
/// executables and the shapes of their tensors, and its nodes are brought up to date with the sequence before each
/// replay. Copies are the same cache, and threads take turns at it.
class GraphCache {
 public:
  struct State;
  explicit GraphCache(Device device, std::size_t capacity = 64);

  /// While the stream is being captured, it launches plain kernels. They share one workspace.
  [[nodiscard]] Result<void> launch(Sequence& sequence, const LaunchOptions& options = {}) const;
  /// A sequence of one.
  [[nodiscard]] Result<void> launch(const Executable& executable, Operands arguments, Operands results,
                                    const LaunchOptions& options = {}) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] GraphCounts counts() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace fuseplan
