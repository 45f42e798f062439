graph_library = static_library(
  'fuseplan_graph',
  'sizes/dim_expr.cpp',
  'sizes/dim_rules.cpp',
  'sizes/host_program.cpp',
  'sizes/number_expr.cpp',
  'sizes/scalar.cpp',
  'sizes/tensor.cpp',
  'graph/graph.cpp',
  'graph/ops.cpp',
  embedded_kernels,
  dependencies: adt_dep,
)
graph_dep = declare_dependency(link_with: graph_library, dependencies: adt_dep)

subdir('language')
