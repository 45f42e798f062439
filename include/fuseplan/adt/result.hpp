#pragma once

#include <fmt/core.h>

#include <boost/outcome/basic_result.hpp>
#include <boost/outcome/try.hpp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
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

/// A description, and what to call it in messages.
struct Source {
  std::string file;
  std::string text;
};

struct Error {
  std::string message;
  ErrorKind kind = ErrorKind::input;
  Location where;
  std::shared_ptr<const Source> source;  ///< What `where` is a place in, where that is known.

  /// This error at `place`, unless it has a place already.
  [[nodiscard]] Error at(Location place) && {
    if (where.line == 0) where = place;
    return std::move(*this);
  }
};

/// Taking the value of a failed Result prints its error and aborts.
struct ReportAndAbort : boost::outcome_v2::policy::terminate {
  template <class Outcome>
  static constexpr void wide_value_check(Outcome&& outcome) {
    if (!_has_value(outcome)) report(_error(outcome));
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void report(const Error& error) {
    const bool placed = error.source && error.where.line != 0;
    fmt::print(stderr, "{}: unchecked error: {}\n",
               placed ? fmt::format("{}:{}:{}", error.source->file, error.where.line, error.where.column) : "fuseplan",
               error.message);
    std::abort();
  }
};

template <class T>
using Result = boost::outcome_v2::basic_result<T, Error, ReportAndAbort>;

/// The good value of a `Result<void>`.
using boost::outcome_v2::success;

template <class... Args>
[[nodiscard]] Error input_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::input, {}, {}};
}

template <class... Args>
[[nodiscard]] Error usage_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::usage, {}, {}};
}

template <class... Args>
[[nodiscard]] Error environment_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::environment, {}, {}};
}

template <class... Args>
[[nodiscard]] Error internal_error(fmt::format_string<Args...> text, Args&&... args) {
  return {fmt::format(text, std::forward<Args>(args)...), ErrorKind::internal, {}, {}};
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
