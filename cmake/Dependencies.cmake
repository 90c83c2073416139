# Finds the libraries that infill uses. libinfill.so may link only C libraries, whose ABI is stable.
# C++ libraries are compiled in and hidden, because a server may hold other versions of them.

# The error for a missing library names scripts/install-deps, which someone who installs with pip
# may never have seen.
set(infill_remedy "From a checkout of infill, run `scripts/install-deps build`.")

macro(infill_find name)
  find_package(${name} ${ARGN})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${name} was not found. ${infill_remedy}")
  endif()
endmacro()

# Defines infill_<name> from a header, and from a library if a third argument names one.
function(infill_find_files name header)
  find_path(INFILL_${name}_INCLUDE_DIR ${header})
  if(NOT INFILL_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "${name} was not found. ${infill_remedy}")
  endif()
  add_library(infill_${name} INTERFACE)
  target_include_directories(infill_${name} SYSTEM INTERFACE ${INFILL_${name}_INCLUDE_DIR})
  if(ARGN)
    find_library(INFILL_${name}_LIBRARY ${ARGN} REQUIRED)
    target_link_libraries(infill_${name} INTERFACE ${INFILL_${name}_LIBRARY})
  endif()
endfunction()

infill_find(Threads)
infill_find(ZLIB)
infill_find(SQLite3)
infill_find(Eigen3 NO_MODULE)
infill_find(nlohmann_json 3.10)
infill_find_files(libcsv csv.h csv)
infill_find_files(utf8cpp utf8cpp/utf8.h)
infill_find_files(rapidjson rapidjson/reader.h)
# base/libraries/ compiles these two from their headers.
infill_find_files(fmt_headers fmt/format-inl.h)
infill_find_files(toml_headers toml++/toml.h)
infill_find_files(microhttpd microhttpd.h microhttpd)

if(INFILL_PROGRAM)
  infill_find_files(cctz cctz/time_zone.h cctz)
  infill_find(CLI11 2)
  infill_find_files(curl_headers curl/curl.h) # The library is loaded when it is needed.
  infill_find(EXPAT)
  infill_find(yaml-cpp 0.7)
  if(NOT TARGET yaml-cpp::yaml-cpp) # Version 0.8 introduced this name.
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
  endif()
endif()
