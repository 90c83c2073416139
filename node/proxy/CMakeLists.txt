# Defines a library that is preloaded under the soname of one of NVIDIA's, and so takes its place.
#
# It depends on the real library under the name `real`, which `infill run` makes a link to it. The
# loader thus finds there every function that the proxy lacks. At build time an empty library has
# that name.
function(add_proxy target soname real)
  add_library(${target}_real SHARED nothing.cpp)
  set_target_properties(${target}_real PROPERTIES OUTPUT_NAME ${real} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  add_library(${target} MODULE driver.cpp memory/tally.cpp ${ARGN})
  # ldconfig would link NVIDIA's name to a proxy that lay in lib/ itself.
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/infill
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_compile_definitions(${target} PRIVATE INFILL_REAL_LIBRARY="${real}")
  target_compile_options(${target} PRIVATE
    -fvisibility=hidden -fno-exceptions -fno-rtti -fno-threadsafe-statics -ftls-model=initial-exec)
  target_link_options(${target} PRIVATE
    LINKER:-soname,${soname} LINKER:-Bsymbolic LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${target} PRIVATE infill_protocol infill_cuda_headers infill_options
    -Wl,--no-as-needed ${target}_real -Wl,--as-needed)
  # A proxy is loaded into other people's programs. It has no C++ runtime, and is not linked to this
  # machine's glibc, so its symbols have no versions and any glibc from 2.17 on supplies them.
  if(NOT INFILL_SANITIZE)
    target_link_options(${target} PRIVATE -nodefaultlibs)
    target_link_libraries(${target} PRIVATE -l:libc_nonshared.a -lgcc)
  endif()
endfunction()

add_proxy(infill_proxy libcuda.so.1 libinfill-real-cuda.so
  gate/batch_side.cpp
  gate/markers.cpp
  gate/streams.cpp
  gate/target_side.cpp
  hooks/allocations.cpp
  hooks/launches.cpp
  hooks/lifetimes.cpp
  hooks/start.cpp
  link.cpp
  memory/holdings.cpp
  memory/quota.cpp
  memory/sizes.cpp
  process.cpp
  seat.cpp)

add_proxy(infill_nvml_proxy libnvidia-ml.so.1 libinfill-real-nvml.so nvml_proxy.cpp)
