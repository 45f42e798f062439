#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <string>
#include <string_view>

namespace fuseplan {

/// Any text as a C++ identifier that is close to it: `größe` gives `gr_u00f6_u00dfe`, and `x.stride0` gives
/// `x_stride0`.
[[nodiscard]] std::string identifier(std::string_view text);

/// The names in use in one kernel.
class Names {
 public:
  /// Keeps a name of the user's for the parameter that it will become.
  void hold(std::string_view name) { held_.insert(identifier(name)); }
  [[nodiscard]] bool is_held(const std::string& name) const { return held_.contains(name); }

  /// `hint` or something like it, distinct from every name in use. Only a parameter may take one that is held.
  std::string take(std::string_view hint, bool for_parameter = false);
  void release(const std::string& name) { taken_.erase(name); }

 private:
  boost::unordered_flat_set<std::string> taken_, held_;
};

}  // namespace fuseplan
