#include "planner/export/cluster.hpp"

#include <set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infill {
namespace {

// Returns a DNS label that is made from `name`, and adds it to those that are `taken`.
std::string label_for(const std::string& name, std::set<std::string>& taken) {
  std::string stem;
  for (const char letter : lowercase(name).substr(0, 50)) {
    const bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    if (is_plain || (!stem.empty() && stem.back() != '-')) stem += is_plain ? letter : '-';
  }
  if (stem.ends_with('-')) stem.pop_back();
  if (stem.empty()) stem = "tenant";
  std::string label = stem;
  for (int copy = 2; !taken.insert(label).second; ++copy) label = fmt::format("{}-{}", stem, copy);
  return label;
}

// Returns the instances with more added until the card is full. A claim asks for all the instances
// of one card, and could otherwise take a card that has those and more, which another claim needs.
std::vector<std::string> filled(const std::vector<std::string>& instances, const GpuSpec& gpu) {
  const std::vector<MigProfile> profiles = mig_profiles(gpu);
  MigLayout layout = parse_layout(instances, profiles, gpu);
  std::vector<std::string> all = instances;
  for (layout.push_back(profiles.data()); is_legal(layout); layout.push_back(profiles.data()))
    all.push_back(profiles[0].name);
  return all;
}

}  // namespace

Cluster::Cluster(const Plan& planned, const Mode& chosen, const Placement& placed,
                 const PlanOptions& options)
    : plan(planned), mode(chosen), placement(placed) {
  std::set<std::string> taken;
  for (const TenantSpec& tenant : plan.scenario.tenants)
    labels.push_back(label_for(tenant.name, taken));

  std::set<std::multiset<std::string>> layouts;
  for (const PlannedGpu& gpu : placement.gpus)
    layouts.emplace(gpu.layout.begin(), gpu.layout.end());
  const bool has_whole_cards = layouts.erase(std::multiset<std::string>()) > 0;
  if (!layouts.empty()) mig_strategy = options.is_single && !has_whole_cards ? "single" : "mixed";

  for (std::size_t number = 0; const PlannedGpu& gpu : placement.gpus) {
    gpus.push_back({&gpu, fmt::format("gpu-{}", std::exchange(number, number + gpu.count)),
                    fmt::format("node-{}", gpu.node),
                    layouts.size() > 1 && !gpu.layout.empty()
                        ? filled(gpu.layout, plan.scenario.gpu)
                        : gpu.layout});
    if (runs_infill(gpus.back())) {
      pods.push_back({label_for("infill-" + gpus.back().name, taken), gpus.size() - 1});
      continue;
    }
    for (const Outcome& outcome : gpu.tenants) {
      const auto& [tenant, index, count] = outcome.replica;
      pods.push_back(
          {count == 1
               ? labels[tenant]
               : label_for(fmt::format("{}-{}", labels[tenant].substr(0, 44), index + 1), taken),
           gpus.size() - 1, &outcome});
    }
  }
}

const TenantSpec& Cluster::program_of(const Pod& pod) const {
  if (pod.outcome != nullptr) return spec_of(*pod.outcome);
  return spec_of(
      *std::ranges::min_element(gpus[pod.gpu].planned->tenants, {},
                                [&](const Outcome& one) { return spec_of(one).image.empty(); }));
}

}  // namespace infill
