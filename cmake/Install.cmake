# Defines libinfill.so, and the files that `cmake --install` and `pip install` put in place.

include(CMakePackageConfigHelpers)

set(plugins "")
if(INFILL_HAS_CUDA)
  set(plugins infill_inject infill_thrust)
endif()

# libinfill.so is linked from every object of the libraries that implement the public headers.
# exports.map hides what those headers do not declare, and the linker drops what is then unused.
add_library(infill_shared SHARED $<TARGET_OBJECTS:infill_profiler>)
add_library(infill::infill ALIAS infill_shared)
target_link_libraries(infill_shared PRIVATE infill::profiler $<BUILD_INTERFACE:infill_options>)
if(INFILL_HAS_CUDA)
  target_sources(infill_shared PRIVATE $<TARGET_OBJECTS:infill_dispatch> $<TARGET_OBJECTS:infill_runtime>)
  target_link_libraries(infill_shared PRIVATE infill::runtime)
endif()
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(infill_shared PROPERTIES
  OUTPUT_NAME infill EXPORT_NAME infill LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# The library is never unloaded (nodelete), because a shutdown that runs out of time leaves a thread
# running its code.
target_link_options(infill_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:-z,nodelete)
target_compile_features(infill_shared PUBLIC cxx_std_20)
target_include_directories(infill_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(DIRECTORY include/infill DESTINATION include)

# The folders are bin/ and lib/ on every system, since the program finds its plugins in ../lib.
install(TARGETS infill_shared EXPORT infill LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS infill ${plugins} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(EXPORT infill NAMESPACE infill:: FILE infill-config.cmake DESTINATION lib/cmake/infill)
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
install(FILES ${PROJECT_BINARY_DIR}/infill-config-version.cmake DESTINATION lib/cmake/infill)
install(FILES ${PROJECT_BINARY_DIR}/infill.pc DESTINATION lib/pkgconfig)

# The `wheel` component goes inside the Python package. A wheel cannot hold symbolic links, so the
# library is installed as one file, under its soname.
install(TARGETS infill ${plugins}
  RUNTIME DESTINATION bin COMPONENT wheel EXCLUDE_FROM_ALL
  LIBRARY DESTINATION lib COMPONENT wheel EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:infill_shared> DESTINATION lib
  RENAME libinfill.so.${PROJECT_VERSION_MAJOR} COMPONENT wheel EXCLUDE_FROM_ALL)

# This link makes PYTHONPATH=build/python work as PYTHONPATH=dist/python does for the bundle.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/infill ${PROJECT_BINARY_DIR}/python/infill SYMBOLIC)
