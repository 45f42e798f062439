#pragma once

#include "python/callable.hpp"

namespace fuseplan::python {

/// A launch to look at, which reads no memory and so needs no GPU.
class Example {
 public:
  /// With no arguments, its tensors are large, aligned and contiguous. With no `architecture`, its target is the GPU of
  /// its arrays, or else sm_90.
  Example(const Callable& callable, const nb::tuple& positional, const nb::dict& keywords,
          std::string_view architecture);

  [[nodiscard]] nb::str plan() const;
  [[nodiscard]] nb::str cuda() const;
  [[nodiscard]] nb::str report() const;

 private:
  Fusion fusion_;
  Arguments arguments_;
  Target target_{};
};

}  // namespace fuseplan::python
