// A tiled matrix product that is written by hand, with a generated epilogue: bias, GELU and a residual.
#include <cmath>
#include <fuseplan/executable.hpp>
#include <fuseplan/own_kernel.hpp>

using namespace fuseplan;

// `product` says what the handwritten kernel takes and gives.
constexpr const char* description = R"(
def product(a: f16[M, K], b: f16[K, N]):
    c = sum(f32(a)[:, :, None] * b, axis=1)
    return c

def bias_gelu_residual(c: f32[M, N], bias: f16[N], residual: f16[M, N]):
    y = f16(gelu(c + bias) + residual)
    return y
)";

// A block makes a tile of 64 by 64, and each of its 16 by 16 threads 4 by 4 elements of that.
constexpr const char* body = R"(
    __shared__ float a_tile[16][64 + 1], b_tile[16][64];
    const int thread = 16 * threadIdx.y + threadIdx.x;
    const i64 top = 64ll * blockIdx.x, left = 64ll * blockIdx.y;
    float sums[4][4] = {};
    for (i64 depth = 0; depth < K; depth += 16) {
      for (int at = thread; at < 16 * 64; at += 256) {
        const i64 row = top + at / 16, a_k = depth + at % 16, b_k = depth + at / 64, column = left + at % 64;
        a_tile[at % 16][at / 16] = row < M && a_k < K ? to_f32(a[row * K + a_k]) : 0.0f;
        b_tile[at / 64][at % 64] = b_k < K && column < N ? to_f32(b[b_k * N + column]) : 0.0f;
      }
      __syncthreads();
      for (int k = 0; k < 16; ++k)
        for (int i = 0; i < 4; ++i)
          for (int j = 0; j < 4; ++j)
            sums[i][j] = fmaf(a_tile[k][16 * i + threadIdx.y], b_tile[k][16 * j + threadIdx.x], sums[i][j]);
      __syncthreads();
    }
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        const i64 row = top + 16 * i + threadIdx.y, column = left + 16 * j + threadIdx.x;
        if (row < M && column < N) epilogue(sums[i][j], row, column);
      }
    })";

Result<Fusion> make_linear() {
  BOOST_OUTCOME_TRY(const Fusion product, Fusion::parse(description, "product"));
  BOOST_OUTCOME_TRY(const Fusion epilogue, Fusion::parse(description, "bias_gelu_residual"));
  OwnKernel kernel;
  BOOST_OUTCOME_TRY(kernel.arguments, arguments_named(product, {"a", "b", "M", "N", "K"}));
  kernel.grid = {ceil_divide(DimExpr::size("M"), 64), ceil_divide(DimExpr::size("N"), 64), 1};
  kernel.block = {16, 16, 1};
  kernel.body = body;
  return with_kernel(product, kernel, epilogue);
}

HostTensor wave(const Extents& shape, double pace) {
  HostTensor tensor = HostTensor::allocate(DType::f16, shape).value();
  std::vector<double> values;
  while (values.size() < tensor.size()) values.push_back(std::sin(pace * static_cast<double>(values.size())));
  return HostTensor::of(DType::f16, shape, values).value();
}

int main() {
  constexpr int m = 70;
  constexpr int n = 130;
  constexpr int k = 45;
  const Result<Device> gpu = Device::open();
  const Executable linear(make_linear().value(), gpu ? gpu.value() : Device::simulate().value());
  const HostTensors given{
      {"a", wave({m, k}, 1)}, {"b", wave({k, n}, 2)}, {"bias", wave({n}, 3)}, {"residual", wave({m, n}, 4)}};
  const std::vector<double> y = linear.run(given).value().at("y").values();

  const std::vector<double> a = given.at("a").values();
  const std::vector<double> b = given.at("b").values();
  const std::vector<double> bias = given.at("bias").values();
  const std::vector<double> residual = given.at("residual").values();
  int right = 0;
  for (int at = 0; at < m * n; ++at) {
    double sum = bias[at % n];
    for (int step = 0; step < k; ++step) sum += a[at / n * k + step] * b[step * n + at % n];
    const double wanted = sum * std::erfc(-sum / std::sqrt(2.0)) / 2 + residual[at];
    right += std::abs(y[at] - wanted) <= 1e-3 * (1 + std::abs(wanted)) ? 1 : 0;
  }
  fmt::print("{} of {} elements are right\n", right, m * n);
  return right == m * n ? 0 : 1;
}
