#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "simulator/program.hpp"

// Turns a lambda on one lane's values into a LaneFunction on whole rows.

namespace fuseplan::simulator {

struct LaneOperation {
  LaneFunction run = nullptr;
  bool wide = false;  ///< Whether the result has 64 bits.
};

namespace lanes {

template <class T>
using Stored = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
[[gnu::always_inline]] inline T from_stored(Stored<T> bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
[[gnu::always_inline]] inline Stored<T> to_stored(T value) {
  if constexpr (std::is_same_v<T, float>) {
    // A GPU gives this one NaN, which breaks bit tricks that the host's NaN would survive.
    return value == value ? std::bit_cast<u32>(value) : 0x7fffffffU;  // NOLINT(misc-redundant-expression)
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<u64>(value);
  } else {
    return static_cast<Stored<T>>(value);
  }
}

template <class F, class Indices, class... Inputs>
struct Loop;

template <class F, std::size_t... index, class... Inputs>
struct Loop<F, std::index_sequence<index...>, Inputs...> {
  using Output = Stored<decltype(F{}(Inputs{}...))>;

  static void plain(const Slot* inputs, const Banks& banks, void* result) {
    const void* const rows[] = {banks.at(inputs[index])...};
    for (std::size_t lane = 0; lane < warp_size; ++lane) {
      static_cast<Output*>(result)[lane] =
          to_stored(F{}(from_stored<Inputs>(static_cast<const Stored<Inputs>*>(rows[index])[lane])...));
    }
  }

#if defined(__x86_64__)
  [[gnu::target("avx2,fma"), gnu::flatten]]
#endif
  static void vector(const Slot* inputs, const Banks& banks, void* result) {
    const void* const rows[] = {banks.at(inputs[index])...};
    // The result is either one of the inputs or apart from them all, so the lanes are independent.
#pragma omp simd
    for (std::size_t lane = 0; lane < warp_size; ++lane) {
      static_cast<Output*>(result)[lane] =
          to_stored(F{}(from_stored<Inputs>(static_cast<const Stored<Inputs>*>(rows[index])[lane])...));
    }
  }
};

inline bool host_has_vectors() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

}  // namespace lanes

/// For operations that are rare or that no vector instruction helps: half the code of `vectorized`.
template <class... Inputs, class F>
LaneOperation lane_by_lane(F /*operation*/) {
  using Loop = lanes::Loop<F, std::index_sequence_for<Inputs...>, Inputs...>;
  return {Loop::plain, sizeof(typename Loop::Output) == 8};
}

template <class... Inputs, class F>
LaneOperation vectorized(F /*operation*/) {
  using Loop = lanes::Loop<F, std::index_sequence_for<Inputs...>, Inputs...>;
  return {lanes::host_has_vectors() ? Loop::vector : Loop::plain, sizeof(typename Loop::Output) == 8};
}

/// `operation` on `arity` inputs of type T.
template <int arity, class T, class F>
LaneOperation on(F operation) {
  if constexpr (arity == 1) {
    return vectorized<T>(operation);
  } else if constexpr (arity == 2) {
    return vectorized<T, T>(operation);
  } else {
    return vectorized<T, T, T>(operation);
  }
}

/// For operations whose low bits depend on neither the sign nor the bits above them.
template <int arity, class F>
LaneOperation on_bits(Type type, F operation) {
  return type.is_wide() ? on<arity, u64>(operation) : on<arity, u32>(operation);
}

/// Inputs narrower than 32 bits must have been extended.
template <int arity, class F>
LaneOperation on_integers(Type type, F operation) {
  if (!type.is_signed()) return on_bits<arity>(type, operation);
  return type.is_wide() ? on<arity, s64>(operation) : on<arity, s32>(operation);
}

template <int arity, class F>
LaneOperation on_floats(Type type, F operation) {
  return type.is_wide() ? on<arity, double>(operation) : on<arity, float>(operation);
}

/// What `make` gives for a value of the host type that holds integers of `type`.
template <class F>
LaneOperation with_integer(Type type, F make) {
  if (type.is_signed()) return type.is_wide() ? make(s64{}) : make(s32{});
  return type.is_wide() ? make(u64{}) : make(u32{});
}

}  // namespace fuseplan::simulator
