target_sources(host_tests PRIVATE modes_test.cpp)
