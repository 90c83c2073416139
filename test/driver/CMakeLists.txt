# Defines a stand-in for one of NVIDIA's libraries. It gets that library's name, in test-driver/.
function(add_stand_in target name version)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-driver)
  target_link_libraries(${target} PUBLIC infill_cuda_headers infill_options Threads::Threads)
  # The stand-in must not offer its copies of infill's code, or of fmt, to the program under test.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
endfunction()

add_stand_in(test_driver cuda 1
  compilers.cpp devices.cpp graphs.cpp green_contexts.cpp kernels.cpp memory.cpp module_kernels.cpp
  other_calls.cpp other_memory.cpp shared_card.cpp state.cpp streams.cpp)
# As in NVIDIA's driver, its calls to itself must not go through the proxy of `infill run`.
target_link_options(test_driver PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(test_driver PRIVATE infill::catalog ${CMAKE_DL_LIBS})

add_stand_in(test_cupti cupti 13 cupti.cpp)
target_link_libraries(test_cupti PRIVATE test_driver)
# This stand-in has its own folder, so that a test can use the real CUPTI with the test driver.
set_target_properties(test_cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-cupti)

# This copy of the stand-in poses as the CUPTI of CUDA 12.5.
add_stand_in(test_cupti_12 cupti 12 cupti.cpp)
target_compile_definitions(test_cupti_12 PRIVATE TEST_CUPTI_12)
target_link_libraries(test_cupti_12 PRIVATE test_driver)
set_target_properties(test_cupti_12 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-cupti-12)

add_stand_in(test_cublas cublas 13 cublas.cpp)
target_link_libraries(test_cublas PRIVATE test_driver)

add_stand_in(test_nvml nvidia-ml 1 nvml.cpp shared_card.cpp)
target_link_options(test_nvml PRIVATE LINKER:-Bsymbolic-functions)

# The stand-in for the CUDA runtime is preloaded, so the real libraries supply whatever it lacks.
add_library(test_runtime SHARED
  runtime/devices.cpp runtime/launches.cpp runtime/libraries.cpp runtime/memory.cpp runtime/streams.cpp)
set_target_properties(test_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-driver)
target_link_libraries(test_runtime PUBLIC test_driver PRIVATE ${CMAKE_DL_LIBS})

set(stand_ins test_cublas test_driver test_nvml test_runtime)
add_dependencies(infill_stand_ins ${stand_ins} test_cupti)

# This target builds all that scripts/with-test-gpu needs.
add_custom_target(test-gpu)
add_dependencies(test-gpu infill infill_inject infill_shared infill_stand_ins)

if(NOT INFILL_INSTALL)
  return()
endif()

# The stand-ins have the names of NVIDIA's libraries, so they go where the loader never searches.
set_target_properties(${stand_ins} test_cupti PROPERTIES INSTALL_RPATH $ORIGIN/../test-driver)
install(TARGETS ${stand_ins} LIBRARY DESTINATION lib/infill/test-driver)
install(TARGETS test_cupti LIBRARY DESTINATION lib/infill/test-cupti)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/with-test-gpu DESTINATION bin RENAME infill-with-test-gpu)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/infill-test-driver.cmake DESTINATION lib/cmake/infill)

# Installed, the two headers lie beside the public ones, so one's path to the other changes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runtime/test_runtime.hpp)
file(READ runtime/test_runtime.hpp text)
string(REPLACE [["test/driver/test_driver.hpp"]] <infill/test_driver.hpp> text "${text}")
file(CONFIGURE OUTPUT test_runtime.hpp CONTENT "@text@" @ONLY)
install(FILES test_driver.hpp ${CMAKE_CURRENT_BINARY_DIR}/test_runtime.hpp DESTINATION include/infill)
