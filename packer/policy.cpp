#include "packer/policy.hpp"

#include <algorithm>
#include <array>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {

// To add a policy, write a file that defines make_<name>_policy, and add the name to this list.
#define INFILL_POLICIES(X) \
  X(serial)                \
  X(streams) X(priority) X(partition) X(equal) X(orion) X(reef) X(xsched) X(laxity) X(infill)

#define INFILL_DECLARE(name) std::unique_ptr<Policy> make_##name##_policy(Settings&);
#define INFILL_FACTORY(name) &make_##name##_policy,
#define INFILL_NAME(name) std::string_view(#name),
INFILL_POLICIES(INFILL_DECLARE)

namespace {
constexpr std::array factories = {INFILL_POLICIES(INFILL_FACTORY)};
constexpr std::array names = {INFILL_POLICIES(INFILL_NAME)};
}  // namespace

std::span<const std::string_view> policy_names() { return names; }

std::unique_ptr<Policy> make_policy(std::string_view text) {
  const PolicyChoice choice = PolicyChoice::parse(text);
  const auto* const found = std::ranges::find(names, choice.name);
  if (found == names.end()) throw InputError(unknown_name("policy", choice.name, names));
  Settings settings(choice);
  auto policy = factories.at(static_cast<std::size_t>(found - names.begin()))(settings);
  settings.finish();
  return policy;
}

}  // namespace infill
