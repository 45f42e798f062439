# It takes an installed fuseplan, or else a copy in subprojects/fuseplan.
project('fuseplan_examples', 'cpp', default_options: ['cpp_std=c++20'])

executable('plan', 'plan.cpp', dependencies: dependency('fuseplan-planner', fallback: 'fuseplan'))
fuseplan = dependency('fuseplan', required: false)
if fuseplan.found()
  foreach example : ['launch', 'replay', 'matmul']
    executable(example, example + '.cpp', dependencies: fuseplan)
  endforeach
endif
