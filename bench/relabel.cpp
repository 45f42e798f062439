// A table for `__dlpack_c_exchange_api__` that calls another, and then says that the tensor is on GPU 0. With it,
// bench/python_call.py passes PyTorch's CPU tensors to the driver that does nothing.
#include <fuseplan/operand.hpp>

#include "python/dlpack.hpp"

using fuseplan::python::dlpack::Exchange;

extern "C" [[gnu::visibility("default")]] const Exchange* relabelled(const Exchange* given) {
  static const Exchange* const original = given;
  static Exchange table = *original;
  table.view = [](void* array, fuseplan::python::dlpack::Tensor* tensor) {
    const int status = original->view(array, tensor);
    tensor->device = {fuseplan::TensorTraits::cuda, 0};
    return status;
  };
  table.current_stream = [](std::int32_t, std::int32_t, void** stream) {
    return original->current_stream(fuseplan::TensorTraits::cpu, 0, stream);
  };
  return &table;
}
