// The layouts of DLPack 1's binary interface that nanobind, and the dlpack.h of older distributions, lack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>

namespace fuseplan::python::dlpack {

using Tensor = nanobind::dlpack::dltensor;

struct Version {
  std::uint32_t major, minor;
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" begins with its Tensor.
struct VersionedTensor {
  Version version;
  void* manager;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor dl_tensor;
};

inline constexpr std::uint64_t copied_flag = 2;

/// What a type's `__dlpack_c_exchange_api__` holds. A function that fails gives -1 and sets a Python exception.
struct Exchange {
  Version version;
  const Exchange* older;
  void *allocate, *export_owned, *import_owned;
  int (*view)(void* array, Tensor* tensor);  ///< May be null.
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

}  // namespace fuseplan::python::dlpack
