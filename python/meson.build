python_modules = []
if pythons.length() > 0
  boost_json_lib = static_library('boost_json_pic', '../third_party/boost_json.cpp', dependencies: boost_dep)
endif

foreach python : pythons
  python_dep = [python.dependency(include_type: 'system'), nanobind_dep]
  nanobind_lib = static_library(
    'nanobind' + python.language_version(),
    '../third_party/nanobind.cpp',
    cpp_args: ['-fno-strict-aliasing', '-w'],
    dependencies: python_dep,
    gnu_symbol_visibility: 'hidden',
  )
  # Not `extension_module`, which takes one name only once.
  python_modules += shared_module(
    '_core.' + python.get_variable('SOABI'),
    'arrays.cpp',
    'autograd.cpp',
    'callable.cpp',
    'errors.cpp',
    'example.cpp',
    'module.cpp',
    name_prefix: '',
    cpp_args: version_flag,
    dependencies: [python_dep, inspect_dep],
    link_with: nanobind_lib,
    link_whole: boost_json_lib,
    # Another library in the process may hold another fuseplan, Boost or nanobind.
    link_args: '-Wl,--exclude-libs,ALL',
    gnu_symbol_visibility: 'hidden',
    install: get_option('wheel'),
    install_dir: python.get_install_dir(pure: false) / 'fuseplan',
  )
endforeach

if get_option('wheel')
  install_subdir(
    'fuseplan',
    install_dir: pythons[0].get_install_dir(pure: false),
    exclude_directories: ['__pycache__', 'backend/__pycache__'],
  )
endif
