infill_add_library(report
  files/request_files.cpp
  html/svg_chart.cpp
  json/json_output.cpp
  page.cpp
  pages/charts.cpp
  pages/experiment_page.cpp
  pages/report_page.cpp
  text/text_output.cpp)
target_link_libraries(infill_report
  PUBLIC infill::fleet infill::planner nlohmann_json::nlohmann_json)
target_compile_definitions(infill_report PRIVATE INFILL_VERSION="${PROJECT_VERSION}")
