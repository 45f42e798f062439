driver_lib = static_library('fuseplan_driver', 'driver.cpp', dependencies: [adt_dep, cuda_dep, dl_dep])
driver_dep = declare_dependency(link_with: driver_lib, dependencies: [adt_dep, cuda_dep, dl_dep])

nvrtc_lib = static_library(
  'fuseplan_nvrtc',
  '../runtime/nvrtc.cpp',
  cpp_args: '-DFUSEPLAN_CUDA_ROOT="@0@"'.format(cuda_root),
  dependencies: [adt_dep, cuda_dep, dl_dep],
)
nvrtc_dep = declare_dependency(link_with: nvrtc_lib, dependencies: [adt_dep, dl_dep])
