#pragma once

#include <fmt/core.h>

#include <boost/outcome/basic_result.hpp>
#include <boost/outcome/try.hpp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string>
#include <utility>

namespace fuseplan {

/// A place in a description. Both count from 1, columns in code points; line 0 means no place.
struct Location {
  std::int32_t line = 0;
  std::int32_t column = 0;
};

/// Whose fault a failure is.
enum class ErrorKind : std::uint8_t {
  input,        ///< A bad description, file or argument.
  usage,        ///< A request that makes no sense, whatever the input.
  environment,  ///< A missing or failing driver, compiler, disk or memory.
  internal,     ///< A fault in fuseplan.
};

struct Error {
  std::string message;
  ErrorKind kind = ErrorKind::input;
  Location where;

  /// This error at `place`, unless it has a place already.
  [[nodiscard]] Error at(Location place) && {
    if (where.line == 0) where = place;
    return std::move(*this);
  }
};

template <class T>
using Result = boost::outcome_v2::basic_result<T, Error, boost::outcome_v2::policy::terminate>;

/// The good value of a `Result<void>`.
using boost::outcome_v2::success;

template <class... Args>
[[nodiscard]] Error input_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::input, {}};
}

template <class... Args>
[[nodiscard]] Error usage_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::usage, {}};
}

template <class... Args>
[[nodiscard]] Error environment_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::environment, {}};
}

template <class... Args>
[[nodiscard]] Error internal_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::internal, {}};
}

/// Stops the program on a broken invariant, in every build type.
[[noreturn]] inline void broken(const char* invariant, std::source_location place = std::source_location::current()) {
  fmt::print(stderr, "fuseplan: internal error at {}:{}: {}\n", place.file_name(), place.line(), invariant);
  std::abort();
}

inline void expect(bool holds, const char* invariant, std::source_location place = std::source_location::current()) {
  if (!holds) broken(invariant, place);
}

}  // namespace fuseplan
