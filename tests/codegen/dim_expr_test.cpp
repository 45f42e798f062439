#include <doctest/doctest.h>

#include <fuseplan/number_expr.hpp>
#include <random>

#include "codegen/sizes/index.hpp"

namespace fuseplan {
namespace {

/// A canonical expression beside the value of the tree that it was built from.
struct Sample {
  DimExpr expr;
  std::optional<std::int64_t> value;
};

std::optional<std::int64_t> python_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return std::nullopt;
  return static_cast<std::int64_t>(std::floor(static_cast<long double>(a) / static_cast<long double>(b)));
}

Sample random_tree(std::mt19937& random, const Bindings& bindings, int depth) {
  if (depth == 0 || random() % 6 == 0) {
    const std::string name(1, "ABxy"[random() % 4]);
    const std::int64_t constant = static_cast<std::int64_t>(random() % 13) - 4;
    if (random() % 3 == 0) return {constant, constant};
    return {name[0] < 'a' ? DimExpr::size(name) : DimExpr::integer(name), bindings.at(name).bits};
  }
  const Sample a = random_tree(random, bindings, depth - 1);
  const Sample b = random_tree(random, bindings, depth - 1);
  if (!a.value || !b.value) return {0, std::nullopt};
  const std::int64_t x = *a.value;
  const std::int64_t y = *b.value;
  const auto quotient = python_divide(x, y);
  switch (random() % 9) {
    case 0:
    case 1: return {a.expr + b.expr, x + y};
    case 2: return {a.expr - b.expr, x - y};
    case 3: return {a.expr * b.expr, x * y};
    case 4: return {floor_divide(a.expr, b.expr), quotient};
    case 5: return {modulo(a.expr, b.expr), quotient ? std::optional(x - *quotient * y) : std::nullopt};
    case 6: return {minimum(a.expr, b.expr), std::min(x, y)};
    case 7: return {maximum(a.expr, b.expr), std::max(x, y)};
    default:
      return {broadcast(a.expr, b.expr), x == y || y == 1 ? std::optional(x)
                                         : x == 1         ? std::optional(y)
                                                          : std::nullopt};
  }
}

DimExpr h() { return DimExpr::size("H"); }
DimExpr m() { return DimExpr::size("M"); }

}  // namespace

TEST_CASE("a canonical size evaluates as the original does, with zeros and negatives") {
  int checked = 0;
  for (unsigned seed = 0; seed < 30000; ++seed) {
    std::mt19937 random(seed);
    Bindings bindings;
    for (const char* name : {"A", "B"}) bindings[name] = {static_cast<std::int64_t>(random() % 7)};
    for (const char* name : {"x", "y"}) bindings[name] = {static_cast<std::int64_t>(random() % 13) - 6};
    const Sample sample = random_tree(random, bindings, 4);
    if (!sample.value) continue;
    const auto value = evaluate(sample.expr, bindings);
    const bool right =
        value && value.value() == *sample.value && (*sample.value >= 0 || !provably_non_negative(sample.expr));
    REQUIRE_MESSAGE(right, "seed ", seed, ": ", show(sample.expr), " should be ", *sample.value);
    ++checked;
  }
  CHECK(checked > 10000);
}

TEST_CASE("equal sizes are one value with one hash") {
  const std::hash<DimExpr> hash;
  CHECK(h() * 2 + 0 == h() + h());
  CHECK(hash(h() * 2 + 0) == hash(h() + h()));
  CHECK((h() + 1) * (h() - 1) == h() * h() - 1);
  CHECK(floor_divide(4 * h() + 6, 2) == 2 * h() + 3);
  CHECK(minimum(h(), m()) == minimum(m(), h()));
  CHECK(minimum(h(), 2 * h()) == h());
  CHECK(hash(h()) != hash(m()));
  CHECK(show(2 * h() * m() - floor_divide(h(), 3) + 1) == "2*H*M + 1 - (H // 3)");
}

TEST_CASE("no rewrite assumes that a symbol is not 0 or 1") {
  CHECK(evaluate(floor_divide(h(), h()), {{"H", {0}}}).error().message == "0 // 0 is an integer division by zero");
  CHECK(evaluate(broadcast(h(), m()), {{"H", {1}}, {"M", {0}}}).value() == 0);
  CHECK_FALSE(provably_non_negative(h() - 1));
}

TEST_CASE("overflow is an error") {
  CHECK_FALSE((DimExpr(1LL << 62) * 2).valid());
  CHECK_FALSE((h() * (1LL << 62) * 4 + 1).valid());
  CHECK(evaluate(h() * h(), {{"H", {1LL << 32}}}).error().message == "4294967296 * 4294967296 overflows 64 bits");
}

TEST_CASE("a divisor's magic numbers divide every dividend") {
  std::mt19937_64 random(1);  // NOLINT(*-msc*)
  for (int trial = 0; trial < 4000; ++trial) {
    const int bits = trial % 2 == 0 ? 32 : 64;
    const auto draw = [&] { return random() >> (65 - bits) >> random() % (bits - 1); };
    const std::uint64_t divisor = std::max<std::uint64_t>(draw(), 1);
    const std::uint64_t dividend = trial % 3 == 0 ? ~0ULL >> (65 - bits) : draw();
    const auto magic = [&](MagicPart part) {
      const NumberExpr number(bits == 32 ? DType::u32 : DType::i64, {DivisorMagic{h(), part}});
      return static_cast<std::uint64_t>(evaluate(number, {{"H", {static_cast<std::int64_t>(divisor)}}}).value().bits);
    };
    const auto high = static_cast<std::uint64_t>(__uint128_t{dividend} * magic(MagicPart::multiplier) >> bits);
    REQUIRE(((high + dividend) >> magic(MagicPart::shift)) == dividend / divisor);
  }
}

TEST_CASE("contiguous axes merge, and a reshape there and back is no division") {
  const Shape shape{m(), 3, h()};
  const Index flat = coordinate(0, product(shape));
  CHECK(linearize(delinearize(flat, shape), shape) == flat);

  const Indices index{coordinate(0, m()), coordinate(1, 3), coordinate(2, h())};
  const Shape other{3 * m() * h()};
  CHECK(reshape_index(reshape_index(index, shape, other), other, shape) == index);
}

}  // namespace fuseplan
