target_sources(host_tests PRIVATE
  usage_counter_test.cpp)
