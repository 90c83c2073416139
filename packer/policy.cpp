#include "packer/policy.hpp"

#include <algorithm>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {

// Each built-in policy has a file that defines make_<name>_policy.
#define INFILL_POLICIES(X) \
  X(serial)                \
  X(streams) X(priority) X(partition) X(equal) X(orion) X(reef) X(xsched) X(laxity) X(infill)

#define INFILL_DECLARE(name) std::unique_ptr<Policy> make_##name##_policy(Settings&);
#define INFILL_FACTORY(name) &make_##name##_policy,
#define INFILL_NAME(name) std::string_view(#name),
INFILL_POLICIES(INFILL_DECLARE)

namespace {

struct KnownPolicies {
  std::vector<std::string_view> names = {INFILL_POLICIES(INFILL_NAME)};
  std::vector<PolicyFactory> factories = {INFILL_POLICIES(INFILL_FACTORY)};
};

// The list is never destroyed, so that a scheduler can still be made while the process exits.
KnownPolicies& known_policies() {
  static auto* const known = new KnownPolicies;
  return *known;
}

}  // namespace

bool add_policy(std::string_view name, PolicyFactory make) noexcept {
  known_policies().names.push_back(name);
  known_policies().factories.push_back(make);
  return true;
}

std::span<const std::string_view> policy_names() { return known_policies().names; }

std::unique_ptr<Policy> make_policy(std::string_view text) {
  const PolicyChoice choice = PolicyChoice::parse(text);
  const auto& [names, factories] = known_policies();
  const auto found = std::ranges::find(names, choice.name);
  if (found == names.end()) throw InputError(unknown_name("policy", choice.name, names));
  Settings settings(choice);
  auto policy = factories.at(static_cast<std::size_t>(found - names.begin()))(settings);
  settings.finish();
  return policy;
}

}  // namespace infill
