# The long ones start first. `env` finds Python when the tests run, as for the test `cli`.
foreach part, priority : {'package': 3, 'torch': 2, 'torch_operations': 1, 'python': 0, 'jax': 0}
  test(
    part,
    find_program('env'),
    args: ['python3', files('run.py'), part, python_modules],
    env: {'FUSEPLAN_NULL_DRIVER': null_driver.full_path(), 'OMP_NUM_THREADS': '1'},
    # Meson puts a library that a test depends on first on the loader's path, where this one would hide the real driver.
    depends: part == 'python' ? [null_driver] : [],
    priority: priority,
    timeout: 1200,
  )
endforeach
