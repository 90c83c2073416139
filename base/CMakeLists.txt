# The loader of shared libraries is a target of its own, so that the library which `infill record`
# injects into programs can link it without the rest of base/.
infill_add_library(loader process/shared_library.cpp)
target_link_libraries(infill_loader PUBLIC ${CMAKE_DL_LIBS})
target_compile_definitions(infill_loader PRIVATE INFILL_CUDA_ROOT="${INFILL_CUDA_ROOT}")

infill_add_library(fmt libraries/fmt.cpp)
target_link_libraries(infill_fmt PUBLIC infill_fmt_headers)

infill_add_library(toml libraries/toml.cpp)
target_link_libraries(infill_toml PUBLIC infill_toml_headers)
# infill only reads TOML, so toml++'s writers are left out.
target_compile_definitions(infill_toml PUBLIC TOML_HEADER_ONLY=0 TOML_ENABLE_FORMATTERS=0)

infill_add_library(base
  input/csv.cpp
  input/input_file.cpp
  input/json_cursor.cpp
  input/numbers.cpp
  input/sqlite.cpp
  output/output_file.cpp
  output/output_folder.cpp
  output/output_rule.cpp
  output/temporary_folder.cpp
  process/signals.cpp
  process/subprocess.cpp
  text.cpp
  units.cpp)
target_link_libraries(infill_base
  PUBLIC infill::loader infill::fmt
  PRIVATE infill_libcsv infill_rapidjson infill_utf8cpp SQLite::SQLite3 ZLIB::ZLIB)

# Only the program reads dates and Prometheus's replies, so a build of the library alone needs no cctz.
if(INFILL_PROGRAM)
  infill_add_library(dates input/dates.cpp)
  target_link_libraries(infill_dates PRIVATE infill::base infill_cctz)
  infill_add_library(replies input/prometheus_reply.cpp)
  target_link_libraries(infill_replies PRIVATE infill::base infill_rapidjson nlohmann_json::nlohmann_json)
endif()
