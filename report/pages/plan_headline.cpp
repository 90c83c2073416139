#include "report/pages/plan_headline.hpp"

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "planner/choice.hpp"
#include "report/figures/plan_figures.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

// Returns "a", "a and b" or "a, b and c". A longer list ends in "and others".
std::string listed(std::vector<std::string> names) {
  constexpr std::size_t most = 4;
  if (names.size() > most) {
    names.resize(most);
    names.back() = "others";
  }
  const std::string last = names.back();
  names.pop_back();
  return names.empty() ? last : fmt::format("{} and {}", fmt::join(names, ", "), last);
}

// A `Headline` writes the opening of the page about the best card's recommended mode.
class Headline {
 public:
  Headline(Page& page, const Survey& survey, const Placement& placement,
           const std::string& currency)
      : page_(page),
        survey_(survey),
        plan_(survey.plans[0]),
        best_(plan_.best()),
        placement_(placement),
        totals_(totals_of(survey, plan_, placement)),
        currency_(currency) {}

  void write() {
    page_.verdict = decision_sentence();
    if (std::string most = goodput_sentence(); !most.empty()) {
      // On one GPU, the load is what the user asked about.
      if (plan_.existing == 1) std::swap(page_.verdict, most);
      page_.qualifiers.push_back(std::move(most));
    }
    if (best_.shortcoming.empty()) add_key_figures();
    qualify_by_nodes();
    qualify_by_trials();
    qualify_by_modes();
    qualify_by_memory();
    add_caveats();
  }

 private:
  [[nodiscard]] std::string amount(double value) const { return money(value, currency_); }

  // Returns the tenants that have a replica of which `test` holds, in the scenario's order.
  template <class Test>
  [[nodiscard]] std::set<std::size_t> tenants_where(Test test) const {
    std::set<std::size_t> tenants;
    for (const PlannedGpu& gpu : placement_.gpus) {
      for (const Outcome& outcome : gpu.tenants) {
        if (test(outcome)) tenants.insert(outcome.replica.tenant);
      }
    }
    return tenants;
  }

  [[nodiscard]] std::string names_of(const std::set<std::size_t>& tenants) const {
    std::vector<std::string> names;
    names.reserve(tenants.size());
    for (const std::size_t tenant : tenants)
      names.push_back(printable(plan_.scenario.tenants[tenant].name, 40));
    return listed(std::move(names));
  }

  [[nodiscard]] std::string decision_sentence() const {
    const bool has_choice = survey_.plans.size() + survey_.refused.size() > 1;
    const std::string choice = fmt::format(
        "{}{}", best_.mode->name, has_choice ? " on " + printable(plan_.scenario.gpu.name) : "");
    if (!best_.shortcoming.empty())
      return fmt::format("No mode serves every tenant. The closest is {}, but {}.", choice,
                         best_.shortcoming);
    if (!plan_.tests(placement_))
      return fmt::format("Untested. Under {}, {}.", choice, best_.reason);
    std::string text = fmt::format("Use {}: {}", choice, best_.reason);
    if (totals_.cost) text += fmt::format(", for {} a month", amount(*totals_.cost));
    if (totals_.saving >= 0.5)
      return fmt::format("{}, which saves {}.", text, amount(totals_.saving.value_or(0)));
    if (!totals_.cost && !has_choice && survey_.now && survey_.now->gpus > placement_.gpu_count())
      text += fmt::format(", in place of {}", survey_.now->gpus);
    return text + ".";
  }

  [[nodiscard]] std::string goodput_sentence() const {
    if (!survey_.options.finds_goodput) return "";
    const auto goodput = [](const ModePlan& mode) {
      return mode.is_allowed && mode.curve ? mode.curve->goodput : 0;
    };
    const ModePlan& most = *std::ranges::max_element(plan_.modes, {}, goodput);
    if (goodput(most) == 0) {
      return plan_.tests(placement_)
                 ? "No mode was found to take any load with these tenants together."
                 : "The most load is untested.";
    }
    return fmt::format(
        "{} takes the most load, without headroom: {:.0f} requests a second, {} times the "
        "scenario's rates.",
        most.mode->name, goodput(most) * total_rate(plan_), ratio(goodput(most)));
  }

  void add_key_figures() {
    page_.key_figures.push_back(
        {count_gpus(placement_.gpu_count()),
         fmt::format("{} on {} node{}, under {}", plan_.scenario.gpu.name, placement_.nodes,
                     placement_.nodes == 1 ? "" : "s", best_.mode->name)});
    if (totals_.cost) page_.key_figures.push_back({amount(*totals_.cost), "a month"});
    if (totals_.saving && survey_.now) {
      page_.key_figures.push_back(
          {amount(std::abs(*totals_.saving)),
           fmt::format("{} than {} x {}{}", *totals_.saving < 0 ? "a month more" : "a month less",
                       survey_.now->gpus, survey_.now->gpu.name,
                       totals_.batch_cost >= 0.5 ? ", after slower batch work" : "")});
    }
  }

  void qualify_by_trials() {
    if (const auto few =
            tenants_where([](const Outcome& one) { return !one.is_tested && one.is_served; });
        !few.empty()) {
      page_.qualifiers.push_back(
          fmt::format("Too few requests came to test the target of {}: leave out the duration, or "
                      "lengthen --duration.",
                      names_of(few)));
    }
    if (const std::string omissions = plan_.scenario.describe_omissions(); !omissions.empty())
      page_.qualifiers.emplace_back(trimmed(omissions));
    const auto held_up = tenants_where([&](const Outcome& one) {
      return !one.is_served && plan_.needs[one.replica.tenant].is_launch_bound;
    });
    if (held_up.empty()) return;
    const Need& need = plan_.needs[*held_up.begin()];
    page_.qualifiers.push_back(fmt::format(
        "Captured as a graph, a request of {} would take {} in place of {}.",
        names_of({*held_up.begin()}), format_time(need.gpu_time), format_time(need.time)));
  }

  void qualify_by_modes() {
    const ModePlan& other = plan_.modes[plan_.best_unmodified];
    if (best_.mode->changes_code() && best_.shortcoming.empty() && other.placement) {
      const std::optional<double> cost = totals_of(survey_, plan_, *other.placement).cost;
      page_.qualifiers.push_back(
          "infill means rewriting the services to share a process. Without a change of code, " +
          (other.shortcoming.empty()
               ? fmt::format("the best is {} on {}{}.", other.mode->name,
                             count_gpus(other.placement->gpu_count()),
                             cost ? ", for " + amount(*cost) + " a month" : "")
               : fmt::format("{} comes closest, but {}.", other.mode->name, other.shortcoming)));
    }
    std::vector<std::string> missing;
    for (const ModePlan& mode : plan_.modes) {
      if (!mode.placement) missing.emplace_back(mode.mode->name);
    }
    if (!missing.empty()) {
      page_.qualifiers.push_back(
          fmt::format("{} could not be evaluated: {}.", listed(missing),
                      plan_.under(*std::ranges::find(modes, true, &Mode::uses_mig)).reason));
    }
  }

  void qualify_by_memory() {
    if (placement_.gpus.size() < 2) return;
    if (plan_.scenario.gpu.memory == 0) {
      page_.qualifiers.emplace_back(
          "The card's memory is unknown, so nothing shares one: name it with --device.");
      return;
    }
    const auto unknown = tenants_where([&](const Outcome& one) {
      const TenantSpec& spec = plan_.scenario.tenants[one.replica.tenant];
      return spec.memory == 0 && spec.gpu_count() == 1;
    });
    if (unknown.empty()) return;
    page_.qualifiers.push_back(
        fmt::format("A tenant whose memory is unknown gets a card to itself: to let {} share, give "
                    "their memory or --memory.",
                    names_of(unknown)));
  }

  void qualify_by_nodes() {
    const std::optional<double> nodes_now = present_node_cost(survey_);
    if (totals_.node_cost &&
        (totals_.node_cost > totals_.cost || nodes_now > present_cost(survey_))) {
      page_.qualifiers.push_back(
          fmt::format("If you pay for whole nodes, they cost {} a month{}.",
                      amount(totals_.node_cost.value_or(0)),
                      nodes_now ? ", against " + amount(*nodes_now) + " now" : ""));
    }
  }

  void add_caveats() {
    const auto add = [&](std::string sentence) { page_.caveats.push_back(std::move(sentence)); };
    if (const Mode* const shown = survey_.options.mode; shown != nullptr && shown != best_.mode)
      add(fmt::format("The placement below is that of {}, as --mode asks.", shown->name));
    if (totals_.batch_cost >= 0.5) {
      add(
          fmt::format("Batch work is slower than now. Making that up would cost {} a month, which "
                      "is counted against the plan.",
                      amount(totals_.batch_cost.value_or(0))));
    } else if (placement_.batch_shortfall > 0) {
      add(fmt::format("Batch work is slower than now, by the work of {} GPUs.",
                      ratio(placement_.batch_shortfall)));
    }
    if (!best_.mode->isolates_faults() && best_.shortcoming.empty())
      add("One tenant's fault can stop the others on its GPU. --isolation fault rules that out.");
    const auto tight = tenants_where([&](const Outcome& one) {
      const std::optional<Duration> target = plan_.needs[one.replica.tenant].goal.target;
      return one.is_served && target &&
             one.p99 > (1.001 - survey_.options.trials.headroom) * *target;
    });
    if (!tight.empty())
      add(fmt::format("The target of {} leaves less than the headroom, even on a card of its own.",
                      names_of(tight)));
    if (!plan_.scenario.describe_estimates().empty())
      add("Some times are estimated from another card's, at the slow end of their range. Record "
          "on it before you buy.");
    if (totals_.saving && !survey_.options.gpus)
      add("The saving is against a GPU for each replica. --gpus gives the number that you have.");
    if (survey_.plans.size() > 1 &&
        !std::ranges::all_of(survey_.plans, [](auto& plan) { return plan.price.has_value(); }))
      add("A card without a --price is ranked last, and only by its number of GPUs.");
    if (totals_.cost && survey_.now && !survey_.now->price)
      add(fmt::format("For a saving, give a --price for the present card, {}.",
                      printable(survey_.now->gpu.name)));
  }

  Page& page_;
  const Survey& survey_;
  const Plan& plan_;
  const ModePlan& best_;
  const Placement& placement_;
  PlacementTotals totals_;
  const std::string& currency_;
};

}  // namespace

void add_plan_headline(Page& page, const Survey& survey, const std::string& currency) {
  if (const std::optional<Placement>& placement = survey.plans[0].best().placement)
    Headline(page, survey, *placement, currency).write();
}

}  // namespace infill
