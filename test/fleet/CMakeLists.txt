target_sources(host_tests PRIVATE
  clock_test.cpp
  usage_counter_test.cpp)
