target_sources(host_tests PRIVATE
  findings_test.cpp
  fuzz_readers.cpp)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(infill-fuzz fuzz_readers.cpp)
  target_link_libraries(infill-fuzz PRIVATE infill::bench infill::fleet infill_options -fsanitize=fuzzer)
endif()
