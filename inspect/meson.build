subdir('page')

inspect_lib = static_library(
  'fuseplan_inspect',
  'compare.cpp',
  'compiled_launch.cpp',
  'drawing.cpp',
  'example.cpp',
  'fewest_bytes.cpp',
  'json.cpp',
  'kernel_graphs.cpp',
  'occupancy.cpp',
  'profile.cpp',
  'ptx_lines.cpp',
  'report.cpp',
  'tables.cpp',
  'terminal.cpp',
  embedded_page,
  dependencies: [runtime_dep, simulator_dep, json_dep],
)
inspect_dep = declare_dependency(link_with: inspect_lib, dependencies: [runtime_dep, simulator_dep, json_dep])
