test('adt', executable('adt_test', 'adt_test.cpp', dependencies: test_dep, override_options: test_options))
