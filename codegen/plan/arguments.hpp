#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <fuseplan/plan.hpp>
#include <set>

namespace fuseplan {

/// The names that have a value at launch.
struct LaunchScope {
  std::set<std::string, std::less<>> values;    ///< Symbols and number parameters.
  std::set<std::string, std::less<>> readable;  ///< Tensors.
  std::set<std::string, std::less<>> writable;
};

/// Collects the arguments of one kernel as its code asks for them, so each is passed once and none is unused.
class ArgumentPlanner {
 public:
  explicit ArgumentPlanner(const LaunchScope& scope) : scope_(scope) {}

  /// The parameter's name for `id`; `make_name` gives it the first time. Refuses an id with no value at launch.
  Result<std::string> request(const KernelArgId& id, const std::function<std::string()>& make_name);

  /// Inputs, outputs, then sizes and numbers from the widest down, so that no padding is needed. Ties keep the order
  /// of the requests.
  [[nodiscard]] Signature signature() const;

 private:
  const LaunchScope& scope_;
  std::vector<KernelArgument> arguments_;
  boost::unordered_flat_map<KernelArgId, std::size_t> positions_;
};

}  // namespace fuseplan
