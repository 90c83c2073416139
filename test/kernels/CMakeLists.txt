# The kernels once more, for fixed architectures and with ptxas's report kept.
foreach(stem workloads thrust_plugin)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  add_custom_command(
    OUTPUT ${out}.o ${out}.ptxas
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -c -Xcompiler -fPIC -Xptxas -v
            -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=sm_90
            -I${PROJECT_SOURCE_DIR} -MD -MF ${out}.d -o ${out}.o
            ${PROJECT_SOURCE_DIR}/kernels/${stem}.cu 2> ${out}.ptxas
    DEPENDS ${PROJECT_SOURCE_DIR}/kernels/${stem}.cu
    DEPFILE ${out}.d)
endforeach()

# The shipped plugin holds the real CUDA runtime. On the test driver, workloads load this copy.
add_library(infill_test_thrust SHARED lazy_thrust.cpp ${CMAKE_CURRENT_BINARY_DIR}/thrust_plugin.o)
set_target_properties(infill_test_thrust PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-driver)
target_link_libraries(infill_test_thrust PUBLIC test_runtime PRIVATE infill_options)
target_link_options(infill_test_thrust PRIVATE LINKER:--no-undefined)
add_dependencies(test-gpu infill_test_thrust)

infill_add_test(kernel_tests builtin_profiles_test.cpp estimates.cpp ptxas_report.cpp
  thrust_launches.cpp workload_test.cpp ${CMAKE_CURRENT_BINARY_DIR}/workloads.ptxas)
target_link_libraries(kernel_tests PRIVATE infill_test_thrust infill::rig)
add_dependencies(kernel_tests test_cublas)
target_compile_definitions(kernel_tests PRIVATE
  PTXAS_REPORTS="${CMAKE_CURRENT_BINARY_DIR}" PROFILE_FOLDER="${PROJECT_SOURCE_DIR}/kernels/profiles")
