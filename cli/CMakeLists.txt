add_executable(infill
  commands/calibrate.cpp
  commands/doctor.cpp
  commands/fleet.cpp
  commands/plan.cpp
  commands/predict_and_bench.cpp
  commands/profile.cpp
  commands/record.cpp
  main.cpp
  options/command_line.cpp
  options/options.cpp
  options/scenario_options.cpp
  outputs.cpp)
target_compile_definitions(infill PRIVATE INFILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(infill PRIVATE infill::card infill::report infill_options CLI11::CLI11)

if(INFILL_HAS_CUDA)
  add_dependencies(infill infill_inject infill_thrust)
endif()
