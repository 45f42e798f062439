# The prelude, the device code and the host code of exported launchers are real files, embedded as text.
fs = import('fs')
device_code = ''
foreach file : ['types.cuh', 'math.cuh', 'memory.cuh', 'folds.cuh', 'random.cuh']
  device_code += fs.read(file) + '\n'
endforeach
portable_code = ''
foreach file : [
  'include/fuseplan/adt/narrow_float.hpp',
  'include/fuseplan/dtype.hpp',
  'codegen/portable/numbers.hpp',
  'codegen/portable/layouts.hpp',
  'codegen/portable/launcher.cuh',
]
  portable_code += fs.read('..' / file) + '\n'
endforeach
embedded_kernels = configure_file(
  input: 'embedded.cpp.in',
  output: 'embedded.cpp',
  configuration: {'PRELUDE': fs.read('prelude.fuse'), 'DEVICE_CODE': device_code, 'PORTABLE_CODE': portable_code},
)
