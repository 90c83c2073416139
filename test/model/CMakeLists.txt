target_sources(host_tests PRIVATE
  chip_test.cpp
  model_device_test.cpp
  ranges_test.cpp)
