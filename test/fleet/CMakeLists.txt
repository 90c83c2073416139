target_sources(host_tests PRIVATE
  clock_test.cpp
  names_test.cpp
  rounds_test.cpp
  tally_test.cpp)
