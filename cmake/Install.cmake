# Lists the files that `cmake --install` and `pip install` put in place. test/driver/ adds its own.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/infill DESTINATION include)

# The folders are bin/ and lib/ on every system, since the program finds its plugins in ../lib.
install(TARGETS infill_shared EXPORT infill LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(EXPORT infill NAMESPACE infill:: FILE infill-targets.cmake DESTINATION lib/cmake/infill)
write_basic_package_version_file(infill-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(CONFIGURE OUTPUT infill.pc @ONLY CONTENT [[
prefix=${pcfiledir}/../..
libdir=${prefix}/lib

Name: infill
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${prefix}/include
Libs: -L${libdir} -linfill
]])
install(FILES cmake/infill-config.cmake cmake/NvccCxx20.cmake
  ${PROJECT_BINARY_DIR}/infill-config-version.cmake DESTINATION lib/cmake/infill)
install(FILES ${PROJECT_BINARY_DIR}/infill.pc DESTINATION lib/pkgconfig)

if(NOT INFILL_PROGRAM)
  return()
endif()

set(plugins "")
if(INFILL_HAS_CUDA)
  set(plugins infill_inject infill_thrust)
endif()
install(TARGETS infill ${plugins} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
if(INFILL_HAS_CUDA)
  install(TARGETS infill_proxy infill_nvml_proxy LIBRARY DESTINATION lib/infill)
  install(TARGETS infill_proxy infill_nvml_proxy LIBRARY DESTINATION lib/infill COMPONENT wheel EXCLUDE_FROM_ALL)
endif()

# The `wheel` component goes inside the Python package. A wheel cannot hold symbolic links, so the
# library is installed as one file, under its soname.
install(TARGETS infill ${plugins}
  RUNTIME DESTINATION bin COMPONENT wheel EXCLUDE_FROM_ALL
  LIBRARY DESTINATION lib COMPONENT wheel EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:infill_shared> DESTINATION lib
  RENAME libinfill.so.${PROJECT_VERSION_MAJOR} COMPONENT wheel EXCLUDE_FROM_ALL)
