#pragma once

#include "codegen/export/host_code.hpp"

namespace fuseplan {

/// Whether `name` looks like a macro of the C library, as `NAN` and `M_PI` do.
[[nodiscard]] bool may_be_macro(std::string_view name);

/// The C functions of an exported fusion called `name`.
struct CInterface {
  std::string name;
  const Convention& convention;
  bool checks_indices = false;

  [[nodiscard]] std::string header(int architecture) const;
  /// They call the `check_shapes` and `run_variant` of the namespace `scope`, which has `ports` too.
  [[nodiscard]] std::string definitions(const HostCode& code, std::string_view scope) const;
  /// The definition of `ports`.
  [[nodiscard]] std::string ports(const HostCode& code) const;
};

}  // namespace fuseplan
