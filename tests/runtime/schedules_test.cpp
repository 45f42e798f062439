// The quick ways through odd sizes, against the evaluator.
#include "codegen/pipeline.hpp"
#include "tests/fusions.hpp"

namespace fuseplan::testing {
namespace {

bool emits(const Graph& graph, const Dims& dims, std::string_view code) {
  return plan_of(graph, dims).source.find(code) != std::string::npos;
}

}  // namespace

TEST_CASE("vectors that run from one long row into the next take a branch of their own") {
  const auto check = [](std::string_view description, const Dims& dims) {
    CAPTURE(std::string(description));
    const Graph graph = fusion_of(description);
    CHECK(emits(graph, dims, "runs on into the next row"));
    CHECK(difference_at(graph, dims) == "");
  };
  check("def f(x: f32[M, H], a: f32[M, 1], b: f32[H]):\n  return x * a + b", {{"M", 7}, {"H", 1025}});
  check("def f(x: f32[M, H]):\n  x += pad(x * 0 + arange(H), ((0, 0), (1, 0)))[:, :-1]", {{"M", 5}, {"H", 1026}});
  const char* planes =
      "def f(x: f16[N, C, P], w: f16[N, C, 1]):\n  y = layer_norm(x.reshape(N, C * P)).reshape(N, C, P) * w\n"
      "  return y, sum(f32(y), axis=(1, 2))";
  check("def f(x: f32[N, C, P], w: f32[C, 1]):\n  return x * w - max(x, axis=(1, 2), keepdims=True)",
        {{"N", 3}, {"C", 4}, {"P", 1027}});
  check(planes, {{"N", 3}, {"C", 20}, {"P", 2025}});
  CHECK_FALSE(emits(fusion_of(planes), {{"N", 3}, {"C", 20}, {"P", 49}}, "runs on into the next row"));
}

TEST_CASE("an odd row's results take its place in shared memory, however the two are aligned") {
  // The first keeps each row's alignment, and the second moves it.
  for (const char* row : {"x", "x[:, 3:]"}) {
    const Graph graph = fusion_of(fmt::format(
        "def f(x: bf16[M, H]):\n  v = {}\n  top = max(v, axis=1, keepdims=True)\n  return v - top, v * top", row));
    const Dims dims{{"M", 3}, {"H", row[1] == 0 ? 40001 : 40004}};
    CHECK(emits(graph, dims, "unstage_anywhere"));
    CHECK(difference_at(graph, dims) == "");
    CHECK(difference_at(graph, dims, target_of("sm_75")) == "");
  }
}

TEST_CASE("a position compares rightly with numbers far outside an int") {
  const Graph graph = fusion_of(
      "def f(x: f32[M, H], at: i64[M, 1]):\n  j = arange(H)\n"
      "  return x + (j == at) + 2 * (j < at) + 4 * (at <= j) + 8 * (j != at) + 16 * (at > flip(j, 0))");
  const std::vector<double> bounds{0, 5, 11, 12, -1, -2, 0x1p31, 0x1p31 - 1, 0x1p32 + 5, -0x1p32 + 5, 0x1p62, -0x1p63};
  for (const std::int64_t length : {12, 13}) {
    const HostTensors tensors{{"x", tensor_of(DType::f32, {12, length}, {0})},
                              {"at", tensor_of(DType::i64, {12, 1}, bounds)}};
    CHECK(run(graph, tensors).at("out0").values() == evaluated(graph, tensors).at("out0").values());
  }
  CHECK(emits(graph, {{"M", 12}, {"H", 12}}, "index_bound("));
}

TEST_CASE("the first of the worst values is found, in short rows and in split ones") {
  const Graph graph = fusion_of("def f(x: f32[M, H]):\n  return argmax(x, axis=1), argmin(-x, axis=1)");
  for (const std::int64_t length : {3, 1000, 600000}) {
    HostTensor x = tensor_of(DType::f32, {2, length}, {-HUGE_VAL});
    x.set(2 * length - 2, Scalar::of(-1e30));
    for (const auto& [name, found] : run(graph, {{"x", x}})) {
      CHECK(found.values() == std::vector<double>{0, static_cast<double>(length - 2)});
    }
  }
}

TEST_CASE("a sigmoid keeps its subnormal values") {
  const Graph graph = fusion_of("def f(x: f32[N]):\n  return sigmoid(x)");
  const std::vector<double> values =
      run(graph, {{"x", tensor_of(DType::f32, {4}, {-88.5, 0, 200, -200})}}).at("out0").values();
  CHECK(values[0] / std::exp(-88.5) == doctest::Approx(1).epsilon(1e-4));
  CHECK(std::vector(values.begin() + 1, values.end()) == std::vector<double>{0.5, 1, 0});
}

TEST_CASE("a short fold's length is a constant in addresses too, and a byte skips a 16-bit float") {
  const Graph graph = fusion_of("def f(x: u8[N, D]):\n  return sum(f32(bf16(x)) * 2, axis=1)[:, None] + x");
  const Dims dims{{"N", 100}, {"D", 3}};
  CHECK_FALSE(emits(graph, dims, "to_bf16"));
  CHECK(difference_at(graph, dims) == "");
  CHECK(emits(example_graph("models.fuse", "nearest_centre"), {{"N", 99}, {"K", 99}, {"D", 3}}, "centres[j * 3 + n]"));
}

TEST_CASE("a padded row of constant length is right in its tail") {
  for (const int length : {4, 12}) {
    const Graph graph = fusion_of(fmt::format(
        "def f(x: f16[{}], y: f32[N]):\n  v = var(gelu(pad(x, ((0, 1),), 1)), axis=0, keepdims=True, ddof=0)\n"
        "  return y + 1, minimum(v, v)",
        length));
    CHECK(difference_at(graph, {{"N", 4}}) == "");
  }
}

TEST_CASE("every column's fold beside a run of rows starts from its identity") {
  const Graph graph =
      fusion_of("def f(x: bf16[M, H]):\n  return max(-1 - abs(x), axis=0), prod(x <= 9, axis=0), any(x > 3, axis=1)");
  for (const std::int64_t length : {2048, 4096}) CHECK(difference_at(graph, {{"M", 5}, {"H", length}}) == "");
}

TEST_CASE("the evaluator rounds a fused product once, as the kernel does") {
  const Graph graph = fusion_of("def f(a: f32[N], b: f32[N], c: f32[N]):\n  return a * b + c");
  // The product lies halfway between two floats, and only the tiny term decides.
  const HostTensors tensors{{"a", tensor_of(DType::f32, {1}, {1 + 0x1p-12})},
                            {"b", tensor_of(DType::f32, {1}, {1 + 0x1p-12})},
                            {"c", tensor_of(DType::f32, {1}, {0x1p-80})}};
  const std::vector<double> above{1 + 0x1p-11 + 0x1p-23};
  CHECK(run(graph, tensors).at("out0").values() == above);
  CHECK(evaluated(graph, tensors).at("out0").values() == above);
}

TEST_CASE("the observer hears of each stage in turn") {
  std::string stages;
  const auto note = [&](std::string_view stage, const auto& dump, std::chrono::nanoseconds /*elapsed*/) {
    stages += fmt::format("{} ", stage);
    CHECK_FALSE(dump().empty());
  };
  CHECK(make_plan(example_graph("rows.fuse", "axpy"), target_of(), std::nullopt, note).has_value());
  CHECK(stages == "resolve split partition schedule emit ");
}

}  // namespace fuseplan::testing
