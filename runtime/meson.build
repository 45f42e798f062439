nvrtc_lib = static_library(
  'fuseplan_nvrtc',
  'nvrtc.cpp',
  cpp_args: '-DFUSEPLAN_CUDA_ROOT="@0@"'.format(cuda_root),
  dependencies: [adt_dep, cuda_dep, dl_dep],
)
nvrtc_dep = declare_dependency(link_with: nvrtc_lib, dependencies: [adt_dep, dl_dep])

runtime_lib = static_library('fuseplan_runtime', 'device.cpp', 'executable.cpp', dependencies: [planner_dep, driver_dep])
runtime_dep = declare_dependency(link_with: runtime_lib, dependencies: [planner_dep, driver_dep, nvrtc_dep])
