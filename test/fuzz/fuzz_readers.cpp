// This fuzz target checks that any bytes give either a profile that survives saving, or an
// InputError. CONTRIBUTING.md says how to run it under libFuzzer. The tests run it on the inputs in
// findings/.

#include <cstdint>
#include <fstream>

#include "base/output/output_file.hpp"
#include "base/text.hpp"
#include "bench/scenario/scenario_file.hpp"
#include "bench/traffic/traffic_file.hpp"
#include "fleet/logs/log_reader.hpp"
#include "fleet/usage/tally.hpp"
#include "model/replay.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/profile_file.hpp"
#include "profiler/scaling/scaling_model.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

template <class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void exercise(const Profile& profile) {
  std::ignore = parse_profile(serialize_profile(profile));
  std::ignore = profile.wasted_share();
  std::ignore = Replay(profile, LaunchMode::graph);
  for (const KernelProfile& kernel : profile.kernels) {
    std::ignore = waste_cause(kernel, profile.gpu);
    std::ignore = printable(short_name(kernel.name), 44);
  }
}

}  // namespace
}  // namespace infill

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace infill;
  static const TemporaryFolder folder;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (text.starts_with("NV")) return 0;  // An Nsight report would start nsys or ncu.
  std::ofstream(folder / "input", std::ios::binary) << text;

  const std::string path = folder / "input";
  for (const LoadOptions& options :
       {LoadOptions{}, LoadOptions{.device = find_gpu("t4"), .range = size % 2 == 0 ? "" : "*"}}) {
    if (const auto profile = unless_refused([&] { return load_profile(path, options); }))
      exercise(*profile);
  }
  unless_refused([&] { return read_traffic({path}); });
  unless_refused([&] {
    fleet::SampleStore store;
    fleet::LogReader(store, {}).read({&path, 1});
    store.finish();
    return tally(store, {});
  });
  // Text that may name a file of arrivals or a profile is skipped, since that file would be opened.
  if (text.find("arrivals") == std::string_view::npos)
    unless_refused([&] { return parse_scenario(text, folder / ""); });
  if (text.find("profile") == std::string_view::npos) {
    unless_refused([&] { return parse_tenants(text, folder / ""); });
  }
  return 0;
}
