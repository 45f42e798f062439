test(
  'codegen',
  executable(
    'codegen_test',
    'arguments_test.cpp',
    'dim_expr_test.cpp',
    'plan_test.cpp',
    'source_test.cpp',
    dependencies: fusions_dep,
    override_options: test_options,
  ),
  env: examples_env,
  timeout: 300,
)
