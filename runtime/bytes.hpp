#pragma once

#include <algorithm>
#include <fuseplan/adt/match.hpp>
#include <fuseplan/adt/record.hpp>
#include <optional>
#include <ranges>
#include <string>

// Records as bytes that only the same build of fuseplan reads back.

namespace fuseplan {

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
void append_bytes(std::string& bytes, const T& value) {
  if constexpr (Plain<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::ranges::range<T>) {
    append_bytes(bytes, static_cast<std::uint64_t>(value.size()));
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      bytes += value;
    } else {
      for (const auto& item : value) append_bytes(bytes, item);
    }
  } else if constexpr (requires { value.index(); }) {
    append_bytes(bytes, static_cast<std::uint8_t>(value.index()));
    match(value, [&](const auto& alternative) { append_bytes(bytes, alternative); });
  } else if constexpr (Record<T>) {
    append_bytes(bytes, fields(value));
  } else {
    std::apply([&](const auto&... field) { (append_bytes(bytes, field), ...); }, value);
  }
}

/// Takes `value` off the front of `bytes`, or is false where they run out.
template <class T>
bool take_bytes(std::string_view& bytes, T& value) {
  if constexpr (Plain<T>) {
    if (bytes.size() < sizeof value) return false;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
    return true;
  } else if constexpr (std::ranges::range<T>) {
    std::uint64_t size = 0;
    if (!take_bytes(bytes, size) || size > bytes.size()) return false;
    if constexpr (std::is_same_v<T, std::string>) {
      value = bytes.substr(0, size);
      bytes.remove_prefix(size);
      return true;
    } else {
      if constexpr (requires { value.resize(size); }) value.resize(size);
      return std::ranges::all_of(value, [&](auto& item) { return take_bytes(bytes, item); });
    }
  } else if constexpr (requires { value.index(); }) {
    std::uint8_t index = 0;
    return take_bytes(bytes, index) && [&]<std::size_t... each>(std::index_sequence<each...>) {
      return ((index == each && take_bytes(bytes, value.template emplace<each>())) || ...);
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else {
    return std::apply([&](auto&... field) { return (take_bytes(bytes, field) && ...); }, fields(value));
  }
}

template <class T>
[[nodiscard]] std::string to_bytes(const T& value) {
  std::string bytes;
  append_bytes(bytes, value);
  return bytes;
}

template <class T>
[[nodiscard]] std::optional<T> from_bytes(std::string_view bytes) {
  T value{};
  return take_bytes(bytes, value) && bytes.empty() ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace fuseplan
