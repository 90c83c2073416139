# Sets INFILL_HAS_CUDA. With a toolkit it defines infill_cuda_headers. For the program's kernels it
# also enables the language, and defines infill_compile_cuda and infill_add_fatbin.

set(INFILL_HAS_CUDA OFF)
if(INFILL_CUDA)
  # .tools/cuda is searched first, since scripts/install-deps fetches a toolkit into it only when
  # the system has no suitable one.
  find_program(INFILL_NVCC nvcc
    HINTS ${PROJECT_SOURCE_DIR}/.tools/cuda $ENV{CUDA_HOME} /usr/local/cuda PATH_SUFFIXES bin)
  if(SKBUILD AND NOT CMAKE_CUDA_COMPILER)
    # pip has fetched a toolkit for this build alone. Wheels cannot hold the links that nvcc expects.
    find_path(INFILL_WHEEL_TOOLKIT bin/nvcc PATH_SUFFIXES nvidia/cu13 NO_SYSTEM_ENVIRONMENT_PATH
      NO_CMAKE_SYSTEM_PATH NO_CACHE)
    if(INFILL_WHEEL_TOOLKIT)
      file(CREATE_LINK lib ${INFILL_WHEEL_TOOLKIT}/lib64 SYMBOLIC)
      file(CREATE_LINK libcudart.so.13 ${INFILL_WHEEL_TOOLKIT}/lib/libcudart.so SYMBOLIC)
      set(INFILL_NVCC ${INFILL_WHEEL_TOOLKIT}/bin/nvcc)
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER)
    set(INFILL_NVCC ${CMAKE_CUDA_COMPILER})
  endif()
  if(INFILL_NVCC)
    execute_process(COMMAND ${INFILL_NVCC} --version OUTPUT_VARIABLE nvcc_version)
    file(REAL_PATH ${INFILL_NVCC} nvcc_path)
    cmake_path(SET INFILL_CUDA_ROOT NORMALIZE ${nvcc_path}/../..)
    find_path(INFILL_CUPTI_INCLUDE_DIR cupti.h
      HINTS ${INFILL_CUDA_ROOT} PATH_SUFFIXES include extras/CUPTI/include)
  endif()
  if(nvcc_version MATCHES "release 13\\." AND INFILL_CUPTI_INCLUDE_DIR)
    set(INFILL_HAS_CUDA ON)
  else()
    unset(INFILL_NVCC CACHE)
    unset(INFILL_CUPTI_INCLUDE_DIR CACHE)
  endif()
endif()

if(NOT INFILL_HAS_CUDA)
  if(INFILL_CUDA AND NOT INFILL_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "infill needs a CUDA 13 toolkit with CUPTI, and found none. Set CUDA_HOME to the "
      "toolkit's folder, or run `scripts/install-deps cuda` from a checkout of infill.")
  endif()
  message(STATUS "Without a CUDA 13 toolkit and CUPTI: building only the commands that need no GPU")
  return()
endif()

include(cmake/NvccCxx20.cmake)

# This target has headers and no libraries. The driver and CUPTI are loaded at run time, so that
# programs start without them.
add_library(infill_cuda_headers INTERFACE)
target_include_directories(infill_cuda_headers SYSTEM INTERFACE ${INFILL_CUPTI_INCLUDE_DIR})

if(NOT INFILL_PROGRAM)
  # The library has no kernels, so nvcc's architectures and flags do not matter to it.
  find_path(INFILL_CUDA_INCLUDE_DIR cuda.h HINTS ${INFILL_CUDA_ROOT} PATH_SUFFIXES include REQUIRED)
  target_include_directories(infill_cuda_headers SYSTEM INTERFACE ${INFILL_CUDA_INCLUDE_DIR})
  return()
endif()

set(CMAKE_CUDA_COMPILER ${INFILL_NVCC})
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # The build holds machine code for Hopper. The driver compiles the PTX for any other card from
  # Turing on.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
target_include_directories(infill_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
set(CMAKE_CUDA_STANDARD 20)

# The flags that CMAKE_CUDA_ARCHITECTURES stands for. OFF leaves the choice to nvcc.
set(infill_architectures "")
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^(native|all|all-major)$")
  set(infill_architectures -arch=${CMAKE_CUDA_ARCHITECTURES})
elseif(CMAKE_CUDA_ARCHITECTURES)
  foreach(entry IN LISTS CMAKE_CUDA_ARCHITECTURES)
    string(REGEX REPLACE "-(real|virtual)$" "" number ${entry})
    if(NOT entry MATCHES "-virtual$")
      list(APPEND infill_architectures -gencode=arch=compute_${number},code=sm_${number})
    endif()
    if(NOT entry MATCHES "-real$")
      list(APPEND infill_architectures -gencode=arch=compute_${number},code=compute_${number})
    endif()
  endforeach()
endif()

# Has nvcc compile `source` into the file `output` of the current build folder, with any further
# arguments as its flags. ptxas's report of each kernel's registers and shared memory goes to
# `output`.ptxas, where the tests compare it with the built-in profiles.
function(infill_compile_cuda source output)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(
    OUTPUT ${out} ${out}.ptxas
    # The report shares standard error with nvcc's errors, so it is shown if nvcc fails.
    COMMAND sh -c [["$@" 2>"$0" || ! cat "$0" >&2]] ${out}.ptxas
            ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CUDA_COMPILER} -std=c++20 ${ARGN}
            ${infill_architectures} -Werror=all-warnings -Xptxas=-v
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
            -MD -MF ${out}.d -o ${out} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    DEPENDS ${source}
    DEPFILE ${out}.d
    COMMENT "Building CUDA file ${output}"
    VERBATIM)
endfunction()

# Compiles the kernels of `source` into `target` as the array infill_<stem>_fatbin, for
# cuModuleLoadData. Any further arguments are flags for nvcc.
function(infill_add_fatbin target source)
  cmake_path(GET source STEM stem)
  infill_compile_cuda(${source} ${stem}.fatbin -fatbin ${ARGN})
  infill_embed(${target} infill_${stem}_fatbin ${CMAKE_CURRENT_BINARY_DIR}/${stem}.fatbin)
endfunction()
