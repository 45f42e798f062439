#include "codegen/plan/overlap.hpp"

#include <algorithm>
#include <numeric>

namespace fuseplan {
namespace {

using Wide = __int128_t;

/// A stride that may be taken from 0 to `most` times.
struct Step {
  std::int64_t size, most;
};

/// Searches for counts of each step that add up to a distance.
class Search {
 public:
  explicit Search(std::vector<Step> steps) {
    std::ranges::sort(steps, std::greater{}, &Step::size);
    for (const Step& step : steps) {
      if (step.size == 0 || step.most == 0) continue;
      if (!steps_.empty() && steps_.back().size == step.size) {
        steps_.back().most += step.most;
      } else {
        steps_.push_back(step);
      }
    }
  }

  bool reaches(Wide distance, std::size_t from = 0) {
    if (from == steps_.size()) return distance == 0;
    if (--fuel_ < 0) return true;
    Wide beyond = 0;
    std::int64_t common = steps_[from].size;
    for (std::size_t at = from + 1; at < steps_.size(); ++at) {
      beyond += Wide{steps_[at].size} * steps_[at].most;
      common = std::gcd(common, steps_[at].size);
    }
    if (distance < 0 || distance % common != 0) return false;
    const auto [size, most] = steps_[from];
    for (Wide count = std::min<Wide>(most, distance / size); count >= 0 && distance - count * size <= beyond; --count) {
      if (reaches(distance - count * size, from + 1)) return true;
    }
    return false;
  }

 private:
  std::vector<Step> steps_;
  int fuel_ = 100000;
};

/// A tensor's bytes, as steps up from the lowest.
struct Footprint {
  Wide lowest, highest;
  std::vector<Step> steps;

  explicit Footprint(const TensorView& tensor) : lowest(tensor.address) {
    const std::int64_t bytes = info(tensor.dtype).bytes;
    highest = lowest + bytes - 1;
    steps.push_back({1, bytes - 1});
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      const std::int64_t stride = tensor.strides[axis] * bytes;
      (stride < 0 ? lowest : highest) += Wide{stride} * (tensor.shape[axis] - 1);
      steps.push_back({std::abs(stride), tensor.shape[axis] - 1});
    }
  }
};

bool is_empty(const TensorView& tensor) { return std::ranges::count(tensor.shape, 0) > 0; }

}  // namespace

bool overlap(const TensorView& a, const TensorView& b) {
  if (is_empty(a) || is_empty(b)) return false;
  Footprint first(a);
  const Footprint second(b);
  if (first.highest < second.lowest || second.highest < first.lowest) return false;
  // A byte is some steps up from a's lowest, and some down from b's highest.
  first.steps.insert(first.steps.end(), second.steps.begin(), second.steps.end());
  return Search(std::move(first.steps)).reaches(second.highest - first.lowest);
}

bool overlaps_itself(const TensorView& tensor) {
  if (is_empty(tensor)) return false;
  // Two elements that meet differ first on some axis: by at least 1 there, and by any amount either way on later ones.
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1) continue;
    std::vector<Step> steps{{std::abs(tensor.strides[axis]), tensor.shape[axis] - 2}};
    Wide distance = -steps[0].size;
    for (std::size_t later = axis + 1; later < tensor.shape.size(); ++later) {
      steps.push_back({std::abs(tensor.strides[later]), 2 * (tensor.shape[later] - 1)});
      distance += Wide{steps.back().size} * (tensor.shape[later] - 1);
    }
    if (Search(std::move(steps)).reaches(distance)) return true;
  }
  return false;
}

}  // namespace fuseplan
