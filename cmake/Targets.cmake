# Defines the options that all of infill's targets share, and the functions that make libraries.

add_library(infill_options INTERFACE)
target_include_directories(infill_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(infill_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wno-missing-field-initializers>"
  # Fused multiply-adds would make a seeded prediction differ between processors.
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${INFILL_WERROR}>>:-Werror>)
# --disable-new-dtags writes an RPATH in place of a RUNPATH. Only an RPATH also applies to indirect
# dependencies, which the bundle carries in lib/ too.
target_link_options(infill_options INTERFACE LINKER:--as-needed LINKER:--disable-new-dtags)

if(INFILL_SANITIZE)
  set(sanitizers -fsanitize=${INFILL_SANITIZE} -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${sanitizers})
else()
  # A shared library must not have undefined symbols. Under clang's sanitizers every one does,
  # since their runtime lies in the program.
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>:LINKER:-z,defs>)
endif()

# A library that is loaded into other people's programs links infill_guest. The library then has its
# own C++ runtime, and exports only the symbols that it marks as visible.
add_library(infill_guest INTERFACE)
target_compile_options(infill_guest INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fvisibility=hidden>)
target_link_options(infill_guest INTERFACE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
if(NOT INFILL_SANITIZE)
  target_link_options(infill_guest INTERFACE -static-libstdc++)
endif()

# Defines infill_<name> and infill::<name>, a static library that offers the public headers.
function(infill_add_library name)
  add_library(infill_${name} STATIC ${ARGN})
  add_library(infill::${name} ALIAS infill_${name})
  target_compile_features(infill_${name} PUBLIC cxx_std_20)
  target_link_libraries(infill_${name} PRIVATE infill_options)
  target_include_directories(infill_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
endfunction()

# Adds the bytes of `file` to `target` as `extern "C" const char <symbol>[]`, with a NUL after them.
function(infill_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
asm(".pushsection .rodata\n.global @symbol@\n.hidden @symbol@\n.balign 16\n"
    "@symbol@:\n.incbin \"@file@\"\n.byte 0\n.popsection");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

# Adds the text files that match `pattern` to `target`, as
# `std::span<const EmbeddedFile> infill::<function>()`.
function(infill_embed_files target function pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    file(READ ${file} text)
    string(APPEND entries "    {\"${name}\", R\"infill(${text})infill\"},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded_file.hpp"
namespace infill {
std::span<const EmbeddedFile> @function@() {
  static constexpr EmbeddedFile files[] = {  // NOLINT(modernize-avoid-c-arrays)
@entries@  };
  return files;
}
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
