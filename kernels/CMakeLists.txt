infill_add_library(catalog catalog.cpp problem.cpp reference.cpp samples.cpp sweep.cpp)
infill_embed_files(infill_catalog builtin_profiles ${CMAKE_CURRENT_SOURCE_DIR}/profiles/*.json)
infill_embed_files(infill_catalog builtin_references ${CMAKE_CURRENT_SOURCE_DIR}/references/*.json)
target_link_libraries(infill_catalog PUBLIC infill::profiler PRIVATE nlohmann_json::nlohmann_json)

if(NOT INFILL_HAS_CUDA)
  return()
endif()

# With the CUDA runtime linked in, so that the bundle needs only the driver.
add_library(infill_thrust MODULE thrust_plugin.cu)
target_link_libraries(infill_thrust PRIVATE infill_options)
target_compile_options(infill_thrust PRIVATE -Werror=all-warnings)

infill_add_library(kernels cublas.cpp linear_stack.cpp workload.cpp)
infill_add_fatbin(infill_kernels workloads.cu)
target_link_libraries(infill_kernels PUBLIC infill::catalog infill::runtime infill_cuda_headers PRIVATE fmt::fmt)

add_subdirectory(probes)
