#include "kernels/probes/probe_context.hpp"

#include "kernels/libraries/cublas.hpp"

extern "C" const char infill_probe_kernels_fatbin[];  // NOLINT(modernize-avoid-c-arrays)

namespace infill::probes {

OwnedGraphExec capture(CUstream stream, const std::function<void()>& enqueue) {
  return instantiate(capture_graph(stream, enqueue).get());
}

ProbeContext::ProbeContext(int ordinal)
    : context_(ordinal),
      gpu_(query_gpu(ordinal)),
      stream_(make_stream()),
      module_(load_kernels()),
      survey_blocks_(8 * static_cast<unsigned>(gpu_.sms)),
      ids_(allocate(survey_blocks_ * sizeof(unsigned))) {}

OwnedModule ProbeContext::load_kernels() {
  return load_module(static_cast<const void*>(infill_probe_kernels_fatbin));
}

KernelLaunch ProbeContext::empty_kernel() const {
  return {get_function(module_, "infill_empty"), {.grid = {1}, .block = {32}}};
}

KernelLaunch ProbeContext::sm_id_kernel(Geometry geometry, Micros time) const {
  return {get_function(module_, "infill_sm_id"), geometry, ids_.get(),
          static_cast<long long>(time.count() * gpu_.clock_mhz)};
}

KernelLaunch ProbeContext::spin_kernel(Micros time) const {
  return sm_id_kernel({.grid = {1}, .block = {32}}, time);
}

KernelLaunch ProbeContext::survey_kernel(Micros time) const {
  return sm_id_kernel({.grid = {survey_blocks_}, .block = {1024}}, time);
}

std::set<unsigned> ProbeContext::sms_seen(CUstream stream) const {
  INFILL_CU(cuStreamSynchronize, stream);
  const auto ids = download<unsigned>(ids_, survey_blocks_, stream_.get());
  return {ids.begin(), ids.end()};
}

std::vector<kernels::Recipe> ProbeContext::plain_workloads() {
  std::vector<kernels::Recipe> plain = all_workloads();
  std::erase_if(plain, [](const kernels::Recipe& recipe) { return !recipe.outline().is_plain(); });
  return plain;
}

const kernels::Recipe& ProbeContext::workload(std::string_view name) {
  const kernels::Recipe& recipe = kernels::find_builtin(name);
  return driver().is_test_driver ? kernels::all_sizes(recipe).back() : recipe;
}

// The test driver runs our kernels on the CPU, and Thrust's not at all.
std::vector<kernels::Recipe> ProbeContext::all_workloads() {
  std::vector all(kernels::builtins().begin(), kernels::builtins().end());
  std::erase_if(all, [](const kernels::Recipe& recipe) {
    return (recipe.size_name == "tiny") != driver().is_test_driver;
  });
  try {
    std::ignore = kernels::cublas();
  } catch (const NoGpuError&) {
    std::erase_if(all, [](const kernels::Recipe& recipe) { return recipe.kind == "mlp"; });
  }
  return all;
}

}  // namespace infill::probes
