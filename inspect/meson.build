inspect_lib = static_library(
  'fuseplan_inspect',
  'compare.cpp',
  'example.cpp',
  'fewest_bytes.cpp',
  'json.cpp',
  'profile.cpp',
  'tables.cpp',
  dependencies: [runtime_dep, simulator_dep, json_dep],
)
inspect_dep = declare_dependency(link_with: inspect_lib, dependencies: [runtime_dep, simulator_dep, json_dep])
