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

# Defines a program that the Python tests run.
function(infill_add_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
endfunction()

# The folders below add their files to these two programs. The first needs no CUDA. The second is
# linked to the test driver, so that this is the libcuda.so.1 which infill then loads.
infill_add_test(host_tests)
target_link_libraries(host_tests PRIVATE infill::report)
if(INFILL_HAS_CUDA)
  # The tests use cpp-httplib as their HTTP client.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

  add_subdirectory(support)
  infill_add_test(driver_tests driver/test_driver_test.cpp)
  target_link_libraries(driver_tests PRIVATE test_driver infill::card infill::cupti infill::probes)

  infill_add_test(infill-gpu-tests LABEL gpu
    gpu/defaults_test.cpp gpu/gpu_test.cpp gpu/graph_test.cpp gpu/serving_test.cpp)
  target_link_libraries(infill-gpu-tests PRIVATE infill::probes)
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(folder base profiler packer runtime node model kernels bench planner fleet cli compatibility fuzz pytorch onnx)
  add_subdirectory(${folder})
endforeach()

# Each Python file is one test, such as cli.test_outputs. Those in python/ and pytorch/ need the
# test driver loaded from the start, so other tests run them.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(FILTER scripts EXCLUDE REGEX "^(python|pytorch)/")
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  cmake_path(GET script PARENT_PATH folder)
  add_test(NAME ${folder}.${name} COMMAND Python3::Interpreter -m unittest -v ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  set_tests_properties(${folder}.${name} PROPERTIES LABELS programs ENVIRONMENT
    "INFILL_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")
endforeach()
set_tests_properties(packer.test_predicted_wins service.test_ray service.test_service
  PROPERTIES TIMEOUT 1200)
set_tests_properties(project.test_fetch_content project.test_pip PROPERTIES TIMEOUT 900 LABELS extended)
