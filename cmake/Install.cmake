# libinfill.so, and what `cmake --install` and `pip install` put in place.

include(CMakePackageConfigHelpers)

set(plugins "")
if(INFILL_HAS_CUDA)
  set(plugins infill_inject infill_thrust)
endif()

# The whole of the libraries that have public headers, less all that those headers do not declare.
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
# Never unloaded: a shutdown that runs out of time leaves a thread in it.
target_link_options(infill_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:-z,defs LINKER:-z,nodelete)
target_compile_features(infill_shared PUBLIC cxx_std_20)
target_include_directories(infill_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(DIRECTORY include/infill DESTINATION include)

# Always bin/ and lib/, since the program finds its plugins in ../lib.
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

# Inside the Python package. A wheel cannot hold the library's links.
install(TARGETS infill ${plugins}
  RUNTIME DESTINATION bin COMPONENT wheel EXCLUDE_FROM_ALL
  LIBRARY DESTINATION lib COMPONENT wheel EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:infill_shared> DESTINATION lib
  RENAME libinfill.so.${PROJECT_VERSION_MAJOR} COMPONENT wheel EXCLUDE_FROM_ALL)

# So that PYTHONPATH=build/python works as it does in the bundle.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/infill ${PROJECT_BINARY_DIR}/python/infill SYMBOLIC)
