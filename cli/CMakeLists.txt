add_library(infill_commands OBJECT
  commands/calibrate.cpp
  commands/daemon.cpp
  commands/doctor.cpp
  commands/fleet.cpp
  commands/plan.cpp
  commands/predict_and_bench.cpp
  commands/profile.cpp
  commands/record.cpp
  commands/run.cpp
  commands/top.cpp
  main.cpp
  options/command_line.cpp
  options/fleet_options.cpp
  options/options.cpp
  options/plan_options.cpp
  options/prices.cpp
  options/scenario_options.cpp
  outputs.cpp)
target_compile_definitions(infill_commands PRIVATE INFILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(infill_commands PUBLIC infill::card infill::node infill::report infill_options PRIVATE CLI11::CLI11)

add_executable(infill ${INFILL_POLICIES})
target_link_libraries(infill PRIVATE infill_commands)

if(INFILL_HAS_CUDA)
  add_dependencies(infill infill_inject infill_nvml_proxy infill_proxy infill_thrust)
endif()
