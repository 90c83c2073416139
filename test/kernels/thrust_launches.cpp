#include "test/kernels/thrust_launches.hpp"

#include <stdexcept>

#include "kernels/probes/probe_context.hpp"
#include "test/driver/runtime/test_runtime.hpp"
#include "test/kernels/ptxas_report.hpp"

namespace infill::test {
namespace {

std::map<std::string, kernels::ThrustAlgorithm> algorithms() {
  using enum kernels::ThrustAlgorithm;
  return {{"sort", sort}, {"scan", scan}, {"reduce", reduce}};
}

}  // namespace

std::vector<kernels::Recipe> thrust_workloads() {
  std::vector all(kernels::builtins().begin(), kernels::builtins().end());
  std::erase_if(all,
                [](const kernels::Recipe& recipe) { return !algorithms().contains(recipe.kind); });
  return all;
}

ThrustCall call_thrust(const kernels::Recipe& recipe, std::size_t scratch_bytes) {
  // Thrust sizes some grids by their kernels' occupancy, so the stand-in runtime must know each
  // kernel's true registers and shared memory.
  for (const auto& [name, kernel] : compiled_kernels())
    test_driver::define_runtime_kernel({name, kernel.registers, kernel.static_shared});

  const probes::ProbeContext context;
  const std::size_t bytes = static_cast<std::size_t>(recipe.size) * sizeof(std::uint32_t);
  const OwnedMemory in = allocate(bytes);
  const OwnedMemory out = allocate(bytes);
  const OwnedMemory scratch = allocate(scratch_bytes);
  const auto waits = [] {
    return test_driver::counts().stream_waits + test_driver::counts().device_waits;
  };
  const auto run = [&] {
    return infill_thrust_run(algorithms().at(recipe.kind), pointer_to<std::uint32_t>(out),
                             pointer_to<std::uint32_t>(in), recipe.size, pointer_to<char>(scratch),
                             scratch_bytes, context.stream());
  };
  // Warm up, because the driver waits for the device when it loads a kernel at its first launch.
  std::ignore = run();
  INFILL_CU(cuStreamSynchronize, context.stream());

  const std::size_t earlier_launches = test_driver::launches().size();
  const std::int64_t earlier_waits = waits();
  const char* const error = run();
  ThrustCall call{.waits = waits() - earlier_waits};
  INFILL_CU(cuStreamSynchronize, context.stream());
  if (error != nullptr) throw std::runtime_error(error);

  const std::vector<test_driver::Launch> launches = test_driver::launches();
  for (const test_driver::Launch& launch : std::span(launches).subspan(earlier_launches)) {
    call.kernels.push_back({launch.kernel.name,
                            {launch.geometry.grid, launch.geometry.block, launch.kernel.registers,
                             launch.kernel.static_shared + launch.geometry.dynamic_shared}});
    call.kept_to_its_stream &= launch.stream == context.stream();
  }
  return call;
}

ThrustCall call_thrust(const kernels::Recipe& recipe) {
  return call_thrust(recipe, kernels::thrust_scratch_bytes(static_cast<std::size_t>(recipe.size)));
}

}  // namespace infill::test
