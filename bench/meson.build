# None is built by default: `./dev bench`, or the target `benchmarks`, builds them.

# The peer of `fuseplan compile` links NVRTC in the plain way. NVIDIA's wheels hold no unversioned name, and only the
# older kind of run path lets NVRTC find its builtins.
cuda_libraries = cuda_root / (import('fs').is_dir(cuda_root / 'lib64') ? 'lib64' : 'lib')
benchmarks = [
  executable(
    'bare_nvrtc',
    'bare_nvrtc.cpp',
    dependencies: cuda_dep,
    link_args: [
      cuda_libraries / 'libnvrtc.so.@0@'.format(cuda_version.to_int() / 1000),
      '-Wl,--disable-new-dtags,-rpath,' + cuda_libraries,
    ],
    build_by_default: false,
  ),
]
if benchmark_dep.found()
  benchmarks += executable('planning', 'planning.cpp', dependencies: [cli_dep, benchmark_dep], build_by_default: false)
  benchmarks += executable('launch', 'launch.cpp', dependencies: [runtime_dep, benchmark_dep], build_by_default: false)
endif
benchmarks += executable('warm_start', 'warm_start.cpp', dependencies: cli_dep, build_by_default: false)
benchmarks += executable('compile_timer', 'compile_timer.cpp', dependencies: cli_dep, build_by_default: false)
subdir('null_driver')
if python_modules.length() > 0
  benchmarks += python_modules + shared_module(
    'relabel',
    'relabel.cpp',
    gnu_symbol_visibility: 'hidden',
    dependencies: [adt_dep, nanobind_dep, pythons[0].dependency(include_type: 'system')],
    build_by_default: false,
  )
endif
alias_target('benchmarks', benchmarks)
