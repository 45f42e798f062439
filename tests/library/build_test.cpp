#include "tests/library/library.hpp"

namespace fuseplan::testing {
namespace {

using build::Builder;
using build::call;
using build::keyword;

const DimExpr n = DimExpr::size("N");

}  // namespace

TEST_CASE("a builder writes the description that a person would") {
  Builder builder("norm");
  const auto x = builder.tensor("x", DType::bf16, {DimExpr::size("M"), 2 * n});
  const auto eps = builder.number("eps", DType::f64, 1e-6);
  const auto h = x[build::tuple({build::ellipsis(), build::slice(n)})] - -1;
  builder.result("y", h * call("rsqrt", {call("mean", {h * h, keyword("axis", -1), keyword("keepdims", true)}) + eps}));
  builder.result("z", call("gelu", {operate(-(h + 1), "**", 2), keyword("approximate", "tanh")}));
  CHECK(must(builder.finish()).source().text ==
        "def norm(x: bf16[M, (2*N)], eps: float = 1e-06):\n"
        "    t_1 = x[..., N:None:None] - (-1)\n"
        "    y, z = t_1 * rsqrt(mean(t_1 * t_1, axis=(-1), keepdims=True) + eps), gelu((-(t_1 + 1)) ** 2, "
        "approximate=\"tanh\")\n"
        "    return y, z\n");
}

TEST_CASE("a value that is built before an update has the old contents") {
  Builder builder("f");
  const auto t_1 = builder.tensor("t_1", DType::f32, {n});
  const auto before = t_1 * 10;
  builder.update(t_1, build::ellipsis(), t_1 + 1);
  builder.put(t_1, call("arange", {1}), -5.0);
  builder.result("y", before + t_1);
  const HostTensors got =
      must(compiled(must(builder.finish()), open_test_device()).run({{"t_1", tensor_of(DType::f32, {2}, {1, 2})}}));
  CHECK(got.at("y").values() == Values{5, 23});
  CHECK(got.at("t_1").values() == Values{-5, 3});
}

TEST_CASE("a result's name hides no symbol and no function") {
  Builder builder("f");
  const auto x = builder.tensor("x", DType::f32, {n});
  builder.result("N", x + 1);
  builder.result("sum", x * n);
  builder.result("total", call("sum", {x}));
  const HostTensors got =
      must(compiled(must(builder.finish()), open_test_device()).run({{"x", tensor_of(DType::f32, {2}, {1, 2})}}));
  CHECK(got.at("sum").values() == Values{2, 4});
  CHECK(got.at("total").values() == Values{3});
  builder.number("inf", DType::f64);
  CHECK(refusal(builder.finish()) == "'inf' can't name a variable here");
}

TEST_CASE("a built graph goes through the language's checks, and names stay names") {
  const auto refusal_of = [](const std::function<build::Value(const build::Value&)>& body, const char* name = "y") {
    Builder builder("f");
    builder.result(name, body(builder.tensor("x", DType::f32, {3})));
    return refusal(builder.finish());
  };
  const auto parsed = [](std::string_view body) {
    return refusal(Fusion::parse(fmt::format("def f(x: f32[3]):\n    return {}", body)));
  };
  CHECK(refusal_of([](const auto& x) { return x + call("arange", {4}); }) == parsed("x + arange(4)"));
  CHECK(refusal_of([](const auto& x) { return call("sofmax", {x}); }) == parsed("sofmax(x)"));
  CHECK(parsed("sofmax(x)").ends_with("did you mean 'softmax'?"));
  CHECK(refusal_of([](const auto& x) { return x; }, "y = 1\n    z") == R"("y = 1\n    z" is not a name)");
  CHECK(refusal_of([](const auto& x) { return x + DimExpr::size("1 + 1"); }) == R"("1 + 1" is not a name)");
  CHECK(refusal_of([](const auto& x) { return x; }, "x") == "'x' is declared twice");
  CHECK(refusal_of([](const auto& x) { return x + Builder("g").tensor("x", DType::f32, {3}); }) ==
        "values of two builders are mixed");
}

TEST_CASE("a built chain of 10,000 steps is a fusion") {
  Builder builder("chain");
  auto x = builder.tensor("x", DType::f32, {n});
  for (int step = 0; step < 5000; ++step) x = call("abs", {x}) - step;
  builder.result("y", x);
  CHECK(must(must(builder.finish()).result_forms({Extents{7}})).at(0).shape == Extents{7});
}

}  // namespace fuseplan::testing
