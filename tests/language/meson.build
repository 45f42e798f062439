test(
  'language',
  executable(
    'language_test',
    'describe.cpp',
    'errors_test.cpp',
    'graph_test.cpp',
    'meaning_test.cpp',
    'syntax_test.cpp',
    cpp_args: '-DFUSEPLAN_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: [test_dep, language_dep, threads_dep],
    override_options: test_options,
  ),
  timeout: 300,
)
