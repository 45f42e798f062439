#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "tests/simulator/test_device.hpp"

namespace fuseplan::testing {
namespace {

using Exact = long double;

struct MathFunction {
  const char* name;
  int ulps;  ///< CUDA's bound on the error, in either type, and one more for the rounding of the reference.
  Exact (*unary)(Exact) = nullptr;
  Exact (*binary)(Exact, Exact) = nullptr;
};

constexpr auto functions = std::to_array<MathFunction>({
    {"exp", 3, expl},
    {"exp2", 3, exp2l},
    {"expm1", 2, expm1l},
    {"log", 2, logl},
    {"log2", 2, log2l},
    {"log10", 3, log10l},
    {"log1p", 2, log1pl},
    {"sin", 3, sinl},
    {"cos", 3, cosl},
    {"tan", 5, tanl},
    {"asin", 3, asinl},
    {"acos", 3, acosl},
    {"atan", 3, atanl},
    {"sinh", 4, sinhl},
    {"cosh", 3, coshl},
    {"tanh", 3, tanhl},
    {"asinh", 4, asinhl},
    {"acosh", 5, acoshl},
    {"atanh", 4, atanhl},
    {"erf", 3, erfl},
    {"erfc", 6, erfcl},
    {"cbrt", 2, cbrtl},
    {"sqrt", 1, sqrtl},
    {"rsqrt", 3, [](Exact x) { return 1 / sqrtl(x); }},
    {"rint", 0, rintl},
    {"round", 0, roundl},
    {"trunc", 0, truncl},
    {"floor", 0, floorl},
    {"ceil", 0, ceill},
    {"tgamma", 11, tgammal},
    {"pow", 5, nullptr, powl},
    {"fmod", 0, nullptr, fmodl},
    {"remainder", 0, nullptr, remainderl},
    {"atan2", 4, nullptr, atan2l},
    {"hypot", 4, nullptr, hypotl},
});

/// Special values, and numbers of every size. The lanes of a warp take different paths through each function.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{
      0, 1, 2, 0.5, 2.5, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), Limits::max()};
  for (int step = -60; step <= 60; ++step) values.push_back(static_cast<T>(std::pow(1.117, step)));
  for (T value = Limits::min(); std::isfinite(value); value *= std::pow(T{2.37}, Limits::max_exponent / 40)) {
    values.push_back(value);
  }
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

template <class T>
bool is_close(T actual, T expected, int ulps) {
  if (std::isnan(expected)) return std::isnan(actual);
  T low = expected;
  T high = expected;
  for (int step = 0; step < ulps; ++step) {
    low = std::nextafter(low, -std::numeric_limits<T>::infinity());
    high = std::nextafter(high, std::numeric_limits<T>::infinity());
  }
  return low <= actual && actual <= high;
}

template <class T>
void check_library(int architecture, const char* type, const char* suffix) {
  TestDevice device;
  if (!device.become(architecture)) return;
  std::string source = fmt::format(
      "KERNEL k(const {0}* x, const {0}* y, {0}* out) {{ int i = blockIdx.x * blockDim.x + threadIdx.x;", type);
  for (std::size_t f = 0; f < functions.size(); ++f) {
    source += fmt::format("out[i * {} + {}] = {}{}(x[i]{});\n", functions.size(), f, functions[f].name, suffix,
                          functions[f].binary != nullptr ? ", y[i]" : "");
  }
  device.load(source + "}");

  const std::vector<T> values = arguments<T>();
  constexpr unsigned count = 2048;
  std::vector<T> x;
  std::vector<T> y;
  for (std::size_t i = 0; i < count; ++i) {
    x.push_back(values[i % values.size()]);
    y.push_back(values[i * i / 7 % values.size()]);
  }
  const CUdeviceptr out = device.allocate(count * functions.size() * sizeof(T));
  device.run("k", blocks_of(count / 128, 128), device.upload(x), device.upload(y), out);
  const std::vector<T> results = device.download<T>(out, count * functions.size());

  for (std::size_t f = 0; f < functions.size(); ++f) {
    const MathFunction& function = functions[f];
    std::string wrong;
    for (std::size_t i = 0; i < count && wrong.empty(); ++i) {
      const auto expected =
          static_cast<T>(function.binary != nullptr ? function.binary(x[i], y[i]) : function.unary(x[i]));
      const T actual = results[i * functions.size() + f];
      if (is_close(actual, expected, function.ulps)) continue;
      wrong = fmt::format("{}({}, {}) gave {}, not {}", function.name, x[i], y[i], actual, expected);
    }
    CHECK(wrong == "");
  }
}

// NVRTC has one code generator for architectures before sm_100, and another from there on.

TEST_CASE("the float math library agrees with the host's") {
  for (const int architecture : {75, 120}) check_library<float>(architecture, "float", "f");
}

TEST_CASE("the double math library agrees with the host's") {
  for (const int architecture : {75, 120}) check_library<double>(architecture, "double", "");
}

}  // namespace
}  // namespace fuseplan::testing
