# The prelude and the device code are real files, embedded as text.
fs = import('fs')
device_code = ''
foreach file : ['types.cuh', 'math.cuh', 'memory.cuh', 'folds.cuh', 'random.cuh']
  device_code += fs.read(file) + '\n'
endforeach
embedded_kernels = configure_file(
  input: 'embedded.cpp.in',
  output: 'embedded.cpp',
  configuration: {'PRELUDE': fs.read('prelude.fuse'), 'DEVICE_CODE': device_code},
)
