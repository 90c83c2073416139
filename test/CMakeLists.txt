find_package(GTest REQUIRED)
include(GoogleTest)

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

infill_add_test(host_tests
  bench/report_test.cpp
  bench/scenario_test.cpp
  bench/study_test.cpp
  bench/time_slices_test.cpp
  fuzz/findings_test.cpp
  fuzz/fuzz_readers.cpp
  kernels/reference_test.cpp
  kernels/suite_test.cpp
  model/chip_test.cpp
  model/model_device_test.cpp
  packer/baselines_test.cpp
  packer/fairness_test.cpp
  packer/learning_test.cpp
  packer/mixes_test.cpp
  packer/policy_test.cpp
  packer/structures_test.cpp
  planner/census_test.cpp
  planner/mig_test.cpp
  profiler/profile_test.cpp
  profiler/scaling_test.cpp
  profiler/tables_test.cpp
  profiler/trace_test.cpp
  runtime/accounting_test.cpp
  runtime/graph_cut_test.cpp
  runtime/tenant_file_test.cpp)
target_link_libraries(host_tests
  PRIVATE infill::planner fmt::fmt nlohmann_json::nlohmann_json)

add_subdirectory(threads)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(infill-fuzz fuzz/fuzz_readers.cpp)
  target_link_libraries(infill-fuzz PRIVATE infill::bench infill_options -fsanitize=fuzzer)
endif()

if(INFILL_HAS_CUDA)
  add_subdirectory(driver)
  add_subdirectory(kernels)

  # Linked to the test driver, so that it is the libcuda.so.1 which infill then loads.
  infill_add_test(driver_tests
    bench/card_platform_test.cpp
    driver/test_driver_test.cpp
    profiler/cupti_test.cpp
    profiler/occupancy_test.cpp
    profiler/shared_library_test.cpp
    runtime/end_to_end_test.cpp)
  target_link_libraries(driver_tests PRIVATE test_driver infill::bench infill::cupti infill::rig)

  infill_add_test(runtime_tests LABEL runtime
    runtime/c_api_test.cpp
    runtime/fault_test.cpp
    runtime/lane_test.cpp
    runtime/memory_test.cpp
    runtime/metrics_test.cpp
    runtime/process_test.cpp
    runtime/scheduler_test.cpp
    runtime/stress_test.cpp
    runtime/tenant_test.cpp
    runtime/ticket_test.cpp)
  target_link_libraries(runtime_tests PRIVATE test_driver infill::rig PkgConfig::httplib)
  add_subdirectory(runtime/graph)

  # These count allocations with an operator new of their own, which a sanitizer would clash with.
  if(NOT INFILL_SANITIZE)
    add_library(allocation_count OBJECT support/allocation_count.cpp)
    target_link_libraries(allocation_count PUBLIC test_driver infill::runtime)
    infill_add_test(allocation_tests runtime/allocation_test.cpp)
    target_link_libraries(allocation_tests PRIVATE allocation_count)

    find_package(benchmark REQUIRED)
    add_executable(infill-runtime-benchmark ../bench/speed/runtime_benchmark.cpp)
    target_link_libraries(infill-runtime-benchmark PRIVATE allocation_count benchmark::benchmark)
    add_executable(infill-packer-benchmark ../bench/speed/packer_benchmark.cpp)
    target_link_libraries(infill-packer-benchmark
      PRIVATE allocation_count infill::bench infill_options benchmark::benchmark)
  endif()

  infill_add_test(infill-gpu-tests LABEL gpu gpu/gpu_test.cpp gpu/graph_test.cpp gpu/serving_test.cpp)
  target_link_libraries(infill-gpu-tests PRIVATE infill::rig)

  add_executable(recorded_program cli/recorded_program.cpp)
  target_link_libraries(recorded_program PRIVATE infill::rig infill_options)
  add_executable(served_program cli/served_program.c)
  target_link_libraries(served_program PRIVATE infill::runtime)
  target_compile_options(served_program PRIVATE -std=c99 -Wall -Wextra -Wpedantic -Werror)
  add_executable(serving_example cli/served_models.cpp ../examples/serving/serve.cpp)
  target_link_libraries(serving_example PRIVATE test_driver infill::runtime PkgConfig::httplib)
  set_target_properties(recorded_program served_program serving_example PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME cli.${name} COMMAND Python3::Interpreter -m unittest -v ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(cli.${name} PROPERTIES LABELS cli ENVIRONMENT INFILL_BUILD=${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(cli.test_pip PROPERTIES TIMEOUT 900)

if(INFILL_HAS_CUDA AND NOT INFILL_SANITIZE)
  add_subdirectory(pytorch)
endif()
