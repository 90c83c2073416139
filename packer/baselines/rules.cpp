#include "packer/baselines/rules.hpp"

namespace infill {

std::vector<SmSpan> BatchLane::plan(std::span<const Applicant> tenants,
                                    const Hardware& hardware) const {
  const int sms = std::min(groups_, hardware.sms / hardware.sm_group) * hardware.sm_group;
  std::vector<SmSpan> lanes(tenants.size());
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    if (!tenants[i].config.target) lanes[i] = {0, sms};
  }
  return lanes;
}

Knob BatchLane::knob(std::span<const TenantConfig> tenants, const Hardware& hardware) {
  const auto targets = std::ranges::count_if(tenants, [](auto& t) { return t.target.has_value(); });
  Knob knob{"lane", {}};
  if (hardware.sm_group == 0 || targets == 0 || targets == std::ssize(tenants)) return knob;
  for (const int eighths : {0, 1, 2, 4, 6})
    knob.values.push_back(std::to_string(hardware.sms / hardware.sm_group * eighths / 8));
  return knob;
}

Duration piece_setting(Settings& settings) {
  return std::chrono::microseconds(settings.whole("piece_us", 0, 0, 1'000'000));
}

Knob piece_knob() { return {"piece_us", {"0", "15", "30", "60", "120", "250", "1000"}}; }

}  // namespace infill
