#include "kernels/probes/rig.hpp"

#include "kernels/cublas.hpp"

extern "C" const char infill_probe_kernels_fatbin[];  // NOLINT(modernize-avoid-c-arrays)

namespace infill::probes {

OwnedGraphExec capture(CUstream stream, const std::function<void()>& enqueue) {
  return instantiate(capture_graph(stream, enqueue).get());
}

Rig::Rig(int ordinal)
    : context_(ordinal),
      gpu_(query_gpu(ordinal)),
      stream_(make_stream()),
      module_(load_kernels()),
      survey_blocks_(8 * static_cast<unsigned>(gpu_.sms)),
      ids_(allocate(survey_blocks_ * sizeof(unsigned))) {}

OwnedModule Rig::load_kernels() {
  return load_module(static_cast<const void*>(infill_probe_kernels_fatbin));
}

KernelLaunch Rig::empty_kernel() const {
  return {get_function(module_, "infill_empty"), {.grid = {1}, .block = {32}}};
}

KernelLaunch Rig::sm_id_kernel(Geometry geometry, Micros time) const {
  return {get_function(module_, "infill_sm_id"), geometry, ids_.get(),
          static_cast<long long>(time.count() * gpu_.clock_mhz)};
}

KernelLaunch Rig::spin_kernel(Micros time) const {
  return sm_id_kernel({.grid = {1}, .block = {32}}, time);
}

KernelLaunch Rig::survey_kernel(Micros time) const {
  return sm_id_kernel({.grid = {survey_blocks_}, .block = {1024}}, time);
}

std::set<unsigned> Rig::sms_seen(CUstream stream) const {
  INFILL_CU(cuStreamSynchronize, stream);
  const auto ids = download<unsigned>(ids_, survey_blocks_, stream_.get());
  return {ids.begin(), ids.end()};
}

std::vector<kernels::Builtin> Rig::plain_workloads() {
  std::vector<kernels::Builtin> plain = all_workloads();
  std::erase_if(plain, [](const kernels::Builtin& builtin) { return !builtin.is_plain(); });
  return plain;
}

const kernels::Builtin& Rig::workload(std::string_view name) {
  const kernels::Builtin& builtin = kernels::find_builtin(name);
  return driver().is_test_driver ? kernels::smallest_like(builtin) : builtin;
}

// The test driver runs our kernels on the CPU, and Thrust's not at all.
std::vector<kernels::Builtin> Rig::all_workloads() {
  std::vector all(kernels::builtins.begin(), kernels::builtins.end());
  std::erase_if(all, [](const kernels::Builtin& builtin) {
    return builtin.name.ends_with("-tiny") != driver().is_test_driver;
  });
  try {
    std::ignore = kernels::cublas();
  } catch (const NoGpuError&) {
    std::erase_if(all, [](auto& builtin) { return builtin.kind == kernels::Builtin::Kind::mlp; });
  }
  return all;
}

}  // namespace infill::probes
