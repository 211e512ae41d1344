unit_tests += tests/test_resample
