cli_lib = static_library(
  'fuseplan_cli',
  'commands.cpp',
  'inputs.cpp',
  'npy.cpp',
  'safetensors.cpp',
  'subject.cpp',
  dependencies: inspect_dep,
)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: inspect_dep)
cli_main = files('main.cpp')
