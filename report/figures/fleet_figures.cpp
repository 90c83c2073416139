#include "report/figures/fleet_figures.hpp"

#include <set>

#include <fmt/format.h>

#include "report/text/formatting.hpp"

namespace infill {
namespace {

std::vector<std::string> each_once(const fleet::FleetReport& report, const fleet::OwnerRow& owner,
                                   auto text_of) {
  std::set<std::string> texts;
  for (const std::size_t gpu : owner.gpus) texts.insert(text_of(report.gpus[gpu].device));
  texts.erase("");
  return {texts.begin(), texts.end()};
}

std::string length_in_words(fleet::Time length) {
  const double hours = static_cast<double>(length) / fleet::one_hour;
  if (hours >= 48) return fmt::format("{:.0f} days", hours / 24);
  if (hours >= 2) return fmt::format("{:.0f} h", hours);
  return length == fleet::one_hour ? "1 h" : fmt::format("{:.0f} min", hours * 60);
}

// Returns how an owner leaves its GPUs unused.
std::string kind_of_waste(const fleet::Usage& usage) {
  const double idle = usage.states[fleet::State::held_idle];
  if (idle > usage.states[fleet::State::unused]) return "idle";
  return idle > 0 ? "unused" : "no process";
}

std::string reason_for(const fleet::OwnerRow& owner) {
  const fleet::Usage& usage = owner.usage;
  switch (owner.action) {
    case fleet::Action::give_back:
      return kind_of_waste(usage) +
             (owner.spare_for ? " for " + length_in_words(*owner.spare_for) : "");
    case fleet::Action::give_back_when_idle:
      return fmt::format("unused {} of the time", percent(usage.wasted() / usage.seen));
    case fleet::Action::ask_for_fewer:
      return fmt::format("uses {} of {}", owner.held - owner.spare, owner.held);
    default: return "little activity and memory";
  }
}

}  // namespace

std::optional<double> gpu_hours(const fleet::FleetReport& report, double time) {
  return report.has_hours && report.all.seen > 0 ? std::optional(time / fleet::one_hour)
                                                 : std::nullopt;
}

FleetFigures::FleetFigures(const fleet::FleetReport& report, const fleet::Usage& usage)
    : hours(gpu_hours(report, usage.seen)),
      unoccupied(gpu_hours(report, usage.seen - usage.occupied)),
      free(gpu_hours(report, usage.states[fleet::State::free])),
      unused(gpu_hours(report, usage.states[fleet::State::unused])),
      working(gpu_hours(report, usage.states[fleet::State::working])),
      unjudged(gpu_hours(report, usage.unjudged)) {
  if (!usage.is_unjudged()) held_idle = gpu_hours(report, usage.states[fleet::State::held_idle]);
  if (!usage.is_unjudged() || usage.wasted() > 0) wasted = gpu_hours(report, usage.wasted());
  const auto known = [&](double cost) {
    return hours && report.has_prices && !std::isnan(cost) ? std::optional(cost) : std::nullopt;
  };
  unoccupied_cost = known(usage.unoccupied_cost);
  free_cost = known(usage.free_cost);
  if (wasted) wasted_cost = known(usage.wasted_cost);
}

std::vector<std::string> hosts_of(const fleet::FleetReport& report, const fleet::OwnerRow& owner,
                                  bool or_logs) {
  return each_once(report, owner, [&](const fleet::Device& device) {
    return device.host.empty() && or_logs ? device.log : device.host;
  });
}

std::vector<std::string> cards_of(const fleet::FleetReport& report, const fleet::OwnerRow& owner) {
  return each_once(report, owner, [](const fleet::Device& device) { return device.model; });
}

std::string_view action_of(const fleet::OwnerRow& owner) {
  switch (owner.action) {
    case fleet::Action::none: return {};
    case fleet::Action::ask_for_fewer: return "ask for fewer";
    case fleet::Action::share: return "share";
    default: return "give back";
  }
}

std::string advice_for(const fleet::OwnerRow& owner) {
  if (owner.action == fleet::Action::none) return {};
  const bool is_for_later = owner.action == fleet::Action::give_back_when_idle ||
                            (owner.action == fleet::Action::give_back && owner.has_ended);
  std::string advice =
      fmt::format("{}{}: {}", action_of(owner), is_for_later ? " sooner" : "", reason_for(owner));
  if (owner.has_ended) advice += " (has ended)";
  if (owner.unseen_for)
    advice += fmt::format(" (then unseen for {})", length_in_words(*owner.unseen_for));
  return advice;
}

}  // namespace infill
