# The proxy links this too, so it must need nothing from the C++ runtime.
infill_add_library(protocol protocol/system.cpp protocol/terms.cpp)
target_compile_options(infill_protocol PRIVATE -fno-exceptions)

infill_add_library(node
  daemon/cards.cpp
  daemon/client.cpp
  daemon/daemon.cpp
  daemon/gpu.cpp
  daemon/listener.cpp
  daemon/metrics.cpp
  daemon/roster.cpp
  daemon/status.cpp
  run/keeper.cpp
  run/paths.cpp
  run/preload.cpp
  run/requests.cpp)
target_link_libraries(infill_node
  PUBLIC infill::dispatch infill::protocol nlohmann_json::nlohmann_json
  PRIVATE infill::http)

if(INFILL_HAS_CUDA)
  add_subdirectory(proxy)
endif()
