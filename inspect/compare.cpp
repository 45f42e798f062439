#include "inspect/compare.hpp"

#include <fmt/format.h>

#include <cmath>

namespace fuseplan {
namespace {

double mean_magnitude(const HostTensor& tensor) {
  double total = 0;
  for (std::size_t at = 0; at < tensor.size(); ++at) {
    const double value = tensor.at(at).real();
    if (std::isfinite(value)) total += std::abs(value) / static_cast<double>(tensor.size());
  }
  return total;
}

bool is_close(double got, double wanted, DType dtype, double tolerance, double mean) {
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return true;
  double slack = tolerance * (dtype == DType::f64 ? 1e-7 : 1) * (std::abs(wanted) + mean);
  if (const auto& format = info(dtype).narrow; format && tolerance > 0) {
    slack += std::max<double>(std::ldexp(std::abs(wanted), -format->fraction_bits), decode_float(*format, 1));
  }
  return std::isfinite(wanted) && std::abs(got - wanted) <= slack;
}

Extents index_of(std::size_t position, const Extents& shape) {
  Extents index = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    index[axis] = static_cast<std::int64_t>(position) / index[axis] % shape[axis];
  return index;
}

}  // namespace

std::optional<std::string> first_difference(const HostTensors& got, const HostTensors& wanted, double tolerance) {
  for (const auto& [name, right] : wanted) {
    const auto found = got.find(name);
    if (found == got.end() || found->second.dtype != right.dtype || found->second.shape != right.shape) {
      return fmt::format("{} should be {}[{}]", name, show(right.dtype), fmt::join(right.shape, ", "));
    }
    const HostTensor& ours = found->second;
    if (ours.data == right.data) continue;
    const double mean = is_float(right.dtype) ? mean_magnitude(right) : 0;
    std::size_t wrong = 0;
    std::size_t first = 0;
    for (std::size_t at = 0; at < right.size(); ++at) {
      const Scalar a = ours.at(at);
      const Scalar b = right.at(at);
      const bool good = is_float(right.dtype) ? is_close(a.real(), b.real(), right.dtype, tolerance, mean) : a == b;
      if (!good && wrong++ == 0) first = at;
    }
    if (wrong == 0) continue;
    return fmt::format("{}[{}] is {}, but the evaluator gives {} ({} of {} differ)", name,
                       fmt::join(index_of(first, right.shape), ", "), show(ours.at(first), right.dtype),
                       show(right.at(first), right.dtype), wrong, right.size());
  }
  return std::nullopt;
}

}  // namespace fuseplan
