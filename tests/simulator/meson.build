test(
  'simulator',
  executable(
    'simulator_test',
    'counter_test.cpp',
    'driver_test.cpp',
    'execution_test.cpp',
    'fault_test.cpp',
    'instruction_test.cpp',
    'math_test.cpp',
    'test_device.cpp',
    dependencies: [test_dep, simulator_dep, nvrtc_dep],
    override_options: test_options,
  ),
  timeout: 120,
)
