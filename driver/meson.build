driver_lib = static_library('fuseplan_driver', 'driver.cpp', dependencies: [adt_dep, cuda_dep, dl_dep])
driver_dep = declare_dependency(link_with: driver_lib, dependencies: [adt_dep, cuda_dep, dl_dep])
