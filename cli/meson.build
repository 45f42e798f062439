cli_lib = static_library(
  'fuseplan_cli',
  'code_commands.cpp',
  'commands.cpp',
  'console.cpp',
  'export_command.cpp',
  'inputs.cpp',
  'launch_commands.cpp',
  'npy.cpp',
  'reproduction.cpp',
  'safetensors.cpp',
  'sass.cpp',
  'stage_log.cpp',
  'subject.cpp',
  dependencies: [inspect_dep, threads_dep],
)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: inspect_dep)
cli_main = files('main.cpp')
