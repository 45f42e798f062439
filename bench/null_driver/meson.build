# It has the real driver's name, so it gets a folder of its own for LD_LIBRARY_PATH.
null_driver = shared_library('cuda', '../null_driver.cpp', soversion: 1, dependencies: [adt_dep, cuda_dep])
benchmarks += null_driver
