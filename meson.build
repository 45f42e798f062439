project(
  'fuseplan',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2', 'default_library=static'],
)

# Host results must not depend on whether the compiler fuses a multiply into an add.
add_project_arguments('-ffp-contract=off', '-Wno-missing-field-initializers', language: 'cpp')
# The same objects go into the shared libraries, where calls between our functions should still be inlined.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')

subdir('third_party')

public_headers = include_directories('include')
adt_dep = declare_dependency(include_directories: [public_headers, '.'], dependencies: [boost_dep, fmt_dep])

subdir('kernels')
subdir('codegen')
subdir('driver')
subdir('simulator')
subdir('runtime')
subdir('inspect')
subdir('cli')

# Declared here so that it is built as build/fuseplan.
fuseplan = executable('fuseplan', cli_main, dependencies: [cli_dep, cli11_dep], cpp_args: '-DFUSEPLAN_VERSION="@0@"'.format(meson.project_version()), install: true)

subdir('tests')
subdir('bench')

install_subdir('include/fuseplan', install_dir: get_option('includedir'))
