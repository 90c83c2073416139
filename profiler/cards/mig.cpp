#include "profiler/cards/mig.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/embedded_file.hpp"
#include "profiler/cards/gpu_table.hpp"

namespace infill {
namespace {

struct MigShape {
  int compute;
  int memory;
  int gigabytes;  // The memory size in the profile's name.
  int sms;
};

struct MigCard {
  std::string_view name;
  // The usable memory of the card's smallest instance. Larger ones have a little more per slice.
  double usable_gib_per_slice;
  std::vector<MigShape> shapes;
};

const std::vector<MigCard>& mig_cards() {
  // clang-format off
  static const std::vector<MigCard> table = {
      {"a30",       5.75, {{1, 1, 6, 14}, {2, 2, 12, 28}, {4, 4, 24, 56}}},
      {"a100-40gb", 4.75, {{1, 1, 5, 14},  {1, 2, 10, 14}, {2, 2, 10, 28}, {3, 4, 20, 42}, {4, 4, 20, 56}, {7, 8, 40, 98}}},
      {"a100-80gb", 9.5,  {{1, 1, 10, 14}, {1, 2, 20, 14}, {2, 2, 20, 28}, {3, 4, 40, 42}, {4, 4, 40, 56}, {7, 8, 80, 98}}},
      {"h100",      9.75, {{1, 1, 10, 16}, {1, 2, 20, 26}, {2, 2, 20, 32}, {3, 4, 40, 60}, {4, 4, 40, 64}, {7, 8, 80, 132}}},
      {"h200",      16,   {{1, 1, 18, 16}, {1, 2, 35, 26}, {2, 2, 35, 32}, {3, 4, 71, 60}, {4, 4, 71, 64}, {7, 8, 141, 132}}}};
  // clang-format on
  return table;
}

// Builds the profile of a shape. An instance starts at a multiple of its number of memory slices,
// wherever the card still has enough compute slices for it.
MigProfile profile_of(const MigShape& shape, const MigCard& card, const GpuSpec& gpu) {
  const MigShape& whole = card.shapes.back();
  MigProfile profile{fmt::format("{}g.{}gb", shape.compute, shape.gigabytes),
                     shape.compute,
                     shape.memory,
                     {},
                     gpu};
  for (int start = 0; start + shape.compute <= whole.compute; start += shape.memory)
    profile.starts.push_back(start);
  profile.gpu.name += " " + profile.name;
  profile.gpu.sms = shape.sms;
  profile.gpu.memory =
      static_cast<Bytes>(card.usable_gib_per_slice * shape.memory * static_cast<double>(GiB));
  profile.gpu.l2 = gpu.l2 * shape.memory / whole.memory;
  profile.gpu.dram_gb_per_s *= static_cast<double>(shape.memory) / whole.memory;
  return profile;
}

// Returns a bit mask of the memory slices that an instance takes if it begins at `start`.
unsigned slices_at(const MigProfile& profile, int start) {
  return ((1U << static_cast<unsigned>(profile.memory_slices)) - 1) << static_cast<unsigned>(start);
}

bool can_place(std::span<const MigProfile* const> layout, unsigned taken) {
  return layout.empty() || std::ranges::any_of(layout[0]->starts, [&](int start) {
           const unsigned slices = slices_at(*layout[0], start);
           return (slices & taken) == 0 && can_place(layout.subspan(1), taken | slices);
         });
}

// Adds to `found` every maximal placement that extends `layout`. Instances are placed in the order
// of their starts, from slice `first` on, so that no placement is found twice.
void extend(std::span<const MigProfile> profiles, MigLayout& layout, unsigned taken, int first,
            std::vector<MigLayout>& found) {
  bool has_room = false;
  for (const MigProfile& profile : profiles) {
    for (const int start : profile.starts) {
      if ((slices_at(profile, start) & taken) != 0) continue;
      has_room = true;
      if (start < first) continue;
      layout.push_back(&profile);
      extend(profiles, layout, taken | slices_at(profile, start), start + 1, found);
      layout.pop_back();
    }
  }
  if (!has_room) found.push_back(layout);
}

}  // namespace

std::vector<MigProfile> mig_profiles(const GpuSpec& gpu) {
  std::vector<MigProfile> profiles;
  for (const MigCard& card : mig_cards()) {
    const GpuSpec listed = find_gpu(card.name);
    const bool is_same = gpu.capability == listed.capability && gpu.sms == listed.sms &&
                         (gpu.memory > 0 ? std::abs(gpu.memory - listed.memory) < listed.memory / 8
                                         : same_card(gpu, listed));
    if (!is_same || !profiles.empty()) continue;
    for (const MigShape& shape : card.shapes) profiles.push_back(profile_of(shape, card, gpu));
  }
  return profiles;
}

bool is_legal(const MigLayout& layout) {
  int slices = 0;
  for (const MigProfile* profile : layout) slices += profile->memory_slices;
  return slices <= 8 && can_place(layout, 0);
}

MigLayout filled_with(const MigProfile& profile) {
  return MigLayout(profile.starts.size(), &profile);
}

std::vector<MigLayout> maximal_placements(std::span<const MigProfile> profiles) {
  std::vector<MigLayout> found;
  MigLayout layout;
  extend(profiles, layout, 0, 0, found);
  return found;
}

MigLayout parse_layout(std::span<const std::string> names, std::span<const MigProfile> profiles,
                       const GpuSpec& gpu) {
  if (profiles.empty()) {
    throw InputError(gpu.name + " has no MIG layouts here. The A30, A100, H100 and H200 do");
  }
  MigLayout layout;
  for (const std::string& name : names)
    layout.push_back(&find_named(profiles, gpu.name + " profile", name));
  if (is_legal(layout)) return layout;
  std::set<std::string> choices;
  for (MigLayout placement : maximal_placements(profiles)) {
    std::ranges::sort(placement, std::greater());
    choices.insert(describe_layout(names_of(placement)));
  }
  throw InputError(fmt::format("{} do not fit on one {}. Choose all or part of one of these: {}",
                               describe_layout(names), gpu.name, fmt::join(choices, "; ")));
}

std::string describe_layout(std::span<const std::string> names) {
  std::vector<std::string> parts;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::find(names.begin(), name, *name) != name) continue;
    const auto count = std::ranges::count(names, *name);
    parts.push_back(count == 1 ? *name : fmt::format("{} x {}", count, *name));
  }
  return fmt::to_string(fmt::join(parts, " + "));
}

std::vector<std::string> names_of(const MigLayout& layout) {
  std::vector<std::string> names(layout.size());
  std::ranges::transform(layout, names.begin(), &MigProfile::name);
  return names;
}

}  // namespace infill
