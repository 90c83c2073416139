#include "fleet/usage/owners.hpp"

#include <map>
#include <string_view>
#include <utility>

namespace infill::fleet {
namespace {

// Loggers on different hosts stop a little apart, so an owner that has ended held together all the
// GPUs on which it was seen within this time of its end.
constexpr Time same_moment = 5 * one_minute;

// A GPU that the logs have not shown for this long is gone, as when its node is given up. Even an
// hourly logger would have shown it.
constexpr Time gone_after = 2 * one_hour;

template <class T>
void keep_each_once(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  items.shrink_to_fit();
}

// Chooses what an owner could do. `light` is its working time on GPUs that might be shared.
Action action_for(const OwnerRow& row, double light, Time idle_after) {
  if (row.spare > 0) return row.spare == row.held ? Action::give_back : Action::ask_for_fewer;
  if (row.usage.wasted() >= std::max(row.usage.seen / 4, static_cast<double>(idle_after)))
    return Action::give_back_when_idle;
  return light > row.usage.states[State::working] / 2 ? Action::share : Action::none;
}

// Sets the row's `has_ended`, `held`, `spare` and `spare_for`, from what it held when last seen.
void count_spare(OwnerRow& row, std::vector<const Holding*> holdings, Time idle_after) {
  std::erase_if(holdings,
                [&](const Holding* one) { return one->last_seen + gone_after < row.last_seen; });
  row.has_ended = std::ranges::all_of(holdings, &Holding::has_ended);

  // Pods that are replaced again and again are each too young to judge, but their owner is not.
  const bool is_hardly_used =
      row.usage.wasted() >= std::max(0.9 * row.usage.seen, static_cast<double>(idle_after));
  // A GPU that two of the owner's pods share is spare only if neither uses it.
  std::map<std::pair<std::size_t, std::uint32_t>, bool> is_spare;
  for (const Holding* holding : holdings) {
    if (row.has_ended ? holding->last_seen + same_moment < row.last_seen : holding->has_ended)
      continue;
    if (holding->usage.states[State::free] == holding->usage.seen) continue;
    const bool is_unused = holding->spare_for > 0 ||
                           (is_hardly_used && holding->usage.wasted() == holding->usage.seen);
    is_spare.try_emplace({holding->gpu, holding->part}, true).first->second &= is_unused;
    if (holding->spare_for > 0)
      row.spare_for = std::min(row.spare_for.value_or(holding->spare_for), holding->spare_for);
  }
  row.held = is_spare.size();
  for (const auto& entry : is_spare) row.spare += entry.second ? 1 : 0;
}

OwnerRow row_of(std::string_view name, const std::vector<const Holding*>& holdings,
                const FleetReport& report, Time idle_after) {
  OwnerRow row{.name = std::string(name), .is_process = true};
  double light = 0;
  for (const Holding* holding : holdings) {
    const Owner* const owner = holding->owner;
    if (owner != nullptr && !owner->member.empty()) row.members.push_back(owner->member);
    row.is_process &= owner != nullptr && owner->is_process;
    row.gpus.push_back(holding->gpu);
    row.usage += holding->usage;
    row.last_active = std::max(row.last_active, holding->last_active);
    row.last_seen = std::max(row.last_seen, holding->last_seen);
    if (report.gpus[holding->gpu].might_share) light += holding->usage.states[State::working];
  }
  keep_each_once(row.members);
  keep_each_once(row.gpus);
  count_spare(row, holdings, idle_after);
  if (report.period && !row.has_ended && row.last_seen > report.period->start &&
      row.last_seen + gone_after < report.period->end)
    row.unseen_for = report.period->end - row.last_seen;
  if (report.has_hours) row.action = action_for(row, light, idle_after);
  return row;
}

// Adds the row of one program's processes. Different people's programs may all be called "python",
// so a process that could give back all it holds gets a row of its own, unless all of them could.
void add_program(std::vector<OwnerRow>& rows, OwnerRow all, std::vector<const Holding*> holdings,
                 const FleetReport& report, Time idle_after) {
  if (all.action == Action::give_back) return rows.push_back(std::move(all));
  std::map<std::string_view, std::vector<const Holding*>> by_process;
  for (const Holding* holding : std::exchange(holdings, {}))
    by_process[holding->owner->member].push_back(holding);
  for (const auto& [process, own] : by_process) {
    OwnerRow row = row_of(process, own, report, idle_after);
    if (row.action == Action::give_back && !row.has_ended) {
      rows.push_back(std::move(row));
    } else {
      holdings.insert(holdings.end(), own.begin(), own.end());
    }
  }
  if (!holdings.empty()) rows.push_back(row_of(all.name, holdings, report, idle_after));
}

}  // namespace

std::vector<OwnerRow> roll_up(std::span<const Holding> holdings, std::string Owner::* field,
                              const FleetReport& report, Time idle_after) {
  // The key is the name or, without one, the GPU.
  std::map<std::pair<std::string_view, std::size_t>, std::vector<const Holding*>> groups;
  for (const Holding& holding : holdings) {
    const std::string_view key =
        holding.owner != nullptr ? std::string_view(holding.owner->*field) : std::string_view();
    groups[{key, key.empty() ? holding.gpu : 0}].push_back(&holding);
  }
  std::vector<OwnerRow> rows;
  rows.reserve(groups.size());
  for (const auto& [key, own] : groups) {
    OwnerRow row = row_of(key.first, own, report, idle_after);
    if (row.is_process && row.members.size() > 1 && !row.name.empty()) {
      add_program(rows, std::move(row), own, report, idle_after);
    } else {
      rows.push_back(std::move(row));
    }
  }
  const bool by_cost = report.has_prices && !std::isnan(report.all.wasted_cost);
  std::ranges::stable_sort(rows, std::greater(), [&](const OwnerRow& row) {
    return std::tuple(by_cost ? row.usage.wasted_cost : 0, row.usage.wasted(), row.action);
  });
  return rows;
}

}  // namespace infill::fleet
