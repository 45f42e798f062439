#pragma once

#include <cstddef>
#include <cstdint>

/// Far above real use, and low enough that a hostile description is refused in seconds, on a small stack.
/// docs/language.md lists them for users.
namespace fuseplan::limits {

inline constexpr std::size_t file_bytes = std::size_t{8} << 20;
inline constexpr int nesting = 100;  ///< Of brackets, of operators that nest, of blocks, and of tuples in tuples.
inline constexpr std::size_t rank = 16;
inline constexpr std::size_t parameters = 2048;
inline constexpr std::size_t call_depth = 64;
inline constexpr int total_depth = 300;           ///< Of expressions and blocks, through all calls in progress.
inline constexpr std::int64_t steps = 5'000'000;  ///< Expressions evaluated and items copied, after unrolling.
inline constexpr std::size_t nodes = 1'000'000;
inline constexpr std::size_t requirements = 100'000;
inline constexpr std::int64_t tuple_items = 1'000'000;
inline constexpr int number_depth = 200;
inline constexpr int number_parts = 4096;  ///< Of one size or host number, written out as a tree.

}  // namespace fuseplan::limits
