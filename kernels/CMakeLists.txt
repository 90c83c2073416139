infill_add_library(catalog
  catalog.cpp check/problem.cpp check/reference.cpp check/samples.cpp launch/sweep.cpp)
infill_embed_files(infill_catalog builtin_profiles ${CMAKE_CURRENT_SOURCE_DIR}/profiles/*.json)
infill_embed_files(infill_catalog builtin_references ${CMAKE_CURRENT_SOURCE_DIR}/references/*.json)
target_link_libraries(infill_catalog PUBLIC infill::profiler PRIVATE nlohmann_json::nlohmann_json)

if(NOT INFILL_HAS_CUDA)
  return()
endif()

# Thrust is slow to compile, so this one object serves the plugin and the tests' copy of it. The
# plugin has the CUDA runtime linked in, so that the bundle needs only the driver.
infill_compile_cuda(workloads/thrust_plugin.cu thrust_plugin.o -c -O2 -Xcompiler -fPIC)
add_library(infill_thrust MODULE ${CMAKE_CURRENT_BINARY_DIR}/thrust_plugin.o)
set_target_properties(infill_thrust PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(infill_thrust PRIVATE infill_options CUDA::cudart_static)

infill_add_library(kernels launch/workload.cpp workloads/cublas.cpp workloads/linear_stack.cpp)
infill_add_fatbin(infill_kernels workloads/workloads.cu)
target_link_libraries(infill_kernels PUBLIC infill::catalog infill::runtime infill_cuda_headers)

add_subdirectory(probes)
