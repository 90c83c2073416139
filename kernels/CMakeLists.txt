# Each file in workloads/ is a built-in workload. A generated header includes and lists them.
file(GLOB workloads CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} workloads/*.hpp)
set(includes "")
set(entries "")
foreach(file IN LISTS workloads)
  cmake_path(GET file STEM stem)
  string(REPLACE _ - name ${stem})
  string(APPEND includes "#include \"${file}\"\n")
  string(APPEND entries " X(${stem}, \"${name}\")")
endforeach()
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/kernels/all_workloads.hpp @ONLY
  CONTENT "#pragma once\n@includes@#define INFILL_WORKLOAD_FILES(X)@entries@\n")
add_library(infill_workloads INTERFACE)
target_include_directories(infill_workloads INTERFACE ${generated})

infill_add_library(catalog catalog.cpp check/answer.cpp check/data.cpp check/samples.cpp estimate.cpp)
infill_embed_files(infill_catalog builtin_profiles ${CMAKE_CURRENT_SOURCE_DIR}/profiles/*.json)
infill_embed_files(infill_catalog builtin_references ${CMAKE_CURRENT_SOURCE_DIR}/references/*.json)
target_link_libraries(infill_catalog
  PUBLIC infill::profiler infill_workloads PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(NOT INFILL_HAS_CUDA)
  return()
endif()

# Thrust is slow to compile, so this one object serves the plugin and the tests' copy of it. The
# plugin has the CUDA runtime linked in, so that the bundle needs only the driver.
infill_compile_cuda(libraries/thrust_plugin.cu thrust_plugin.o -c -O2 -Xcompiler -fPIC)
add_library(infill_thrust MODULE ${CMAKE_CURRENT_BINARY_DIR}/thrust_plugin.o)
set_target_properties(infill_thrust PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(infill_thrust PRIVATE infill_options CUDA::cudart_static)

infill_add_library(kernels launch/workload.cpp libraries/cublas.cpp libraries/linear_stack.cpp)
infill_add_fatbin(infill_kernels launch/module.cu -I${generated})
target_link_libraries(infill_kernels PUBLIC infill::catalog infill::runtime infill_cuda_headers)

add_subdirectory(probes)
