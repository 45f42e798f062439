# `env` finds Python when the tests run, and `./dev test` puts its own environment first on the PATH.
test(
  'cli',
  find_program('env'),
  args: ['python3', files('run.py')],
  env: {'FUSEPLAN': fuseplan.full_path(), 'FUSEPLAN_EXAMPLES': meson.project_source_root() / 'examples'},
  depends: fuseplan,
  timeout: 600,
)
