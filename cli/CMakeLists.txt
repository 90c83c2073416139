add_executable(infill
  calibrate_command.cpp
  commands.cpp
  doctor_command.cpp
  fleet_command.cpp
  main.cpp
  outputs.cpp
  plan_command.cpp
  profile_command.cpp
  record_command.cpp
  run_commands.cpp
  scenario_options.cpp)
target_compile_definitions(infill PRIVATE INFILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(infill PRIVATE infill::card infill::report infill_options CLI11::CLI11)

if(INFILL_HAS_CUDA)
  add_dependencies(infill infill_inject infill_thrust)
endif()
