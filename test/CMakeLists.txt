find_package(GTest REQUIRED)
include(GoogleTest)

# Defines a program of GoogleTest cases, which CTest runs one by one from the root of the checkout.
function(infill_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main infill_options)
  if(NOT arg_LABEL)
    set(arg_LABEL host)
  endif()
  if(NOT arg_LABEL STREQUAL "gpu")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS ${arg_LABEL})
endfunction()

# The folders below add their files to these two programs. The first needs no CUDA. The second is
# linked to the test driver, so that this is the libcuda.so.1 which infill then loads.
infill_add_test(host_tests)
target_link_libraries(host_tests PRIVATE infill::report)
if(INFILL_HAS_CUDA)
  add_subdirectory(driver)
  add_subdirectory(support)
  infill_add_test(driver_tests driver/test_driver_test.cpp)
  target_link_libraries(driver_tests PRIVATE test_driver infill::card infill::cupti infill::probes)

  infill_add_test(infill-gpu-tests LABEL gpu gpu/gpu_test.cpp gpu/graph_test.cpp gpu/serving_test.cpp)
  target_link_libraries(infill-gpu-tests PRIVATE infill::probes)
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(folder base profiler packer runtime model kernels bench fleet cli compatibility fuzz pytorch)
  add_subdirectory(${folder})
endforeach()
