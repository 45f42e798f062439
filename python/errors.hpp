#pragma once

#include <nanobind/nanobind.h>

#include <fuseplan/adt/result.hpp>

namespace fuseplan::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 are replaced.
[[nodiscard]] nb::str to_str(std::string_view text);

/// Throws `error` as one of the exceptions of `fuseplan.errors`.
[[noreturn]] void raise(const Error& error, nb::handle cause = {});

template <class T>
T take(Result<T> result) {
  if (!result) raise(result.error());
  return std::move(result).value();
}

/// The value of `work()`, which other Python threads run beside.
template <class Work>
auto take_unlocked(Work work) {
  return take([&] {
    const nb::gil_scoped_release unlocked;
    return work();
  }());
}

/// The result of a call of Python's C interface that gives a new reference.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace fuseplan::python
