#pragma once

#include "planner/goodput.hpp"
#include "planner/placement/nodes.hpp"

namespace infill {

enum class Isolation : std::uint8_t { none, memory, fault };

struct PlanOptions {
  Isolation isolation = Isolation::none;
  /// Whether to rule out the modes that need a change of code.
  bool is_unmodified = false;
  /// The number of GPUs that the user has now, if they gave it.
  std::optional<std::size_t> gpus{};
  /// The memory of each tenant that gives none, and whose recording has no peak.
  Bytes memory = 0;
  NodeOptions nodes{};
  TrialOptions trials{};
  /// Whether every MIG instance must have the same MIG profile.
  bool is_single = false;
  /// The MIG profiles of every card's instances. If this is empty, the planner chooses them.
  std::vector<std::string> layout{};
  bool finds_goodput = false;
  /// The mode by which cards are ranked. By default that is each card's recommended one.
  const Mode* mode = nullptr;
  std::function<void(double)> progress{};

  /// Returns why these options rule the mode out, or an empty string if they allow it.
  [[nodiscard]] std::string objection_to(const Mode& candidate) const;
};

/// A `ModePlan` is the result of planning with one mode.
struct ModePlan {
  const Mode* mode = nullptr;
  std::optional<Placement> placement{};  ///< This is nullopt if the card lacks the mode.
  std::optional<LoadCurve> curve{};      ///< This is set if the goodput was asked for and found.
  bool is_allowed = false;
  /// Why the placement fails a tenant or needs more GPUs than there are, or empty if it does not.
  std::string shortcoming{};
  std::string reason{};  ///< Why the mode won or lost.
};

/// An `Offer` is a kind of card to plan for.
struct Offer {
  Scenario scenario;              ///< Its workloads must be loaded for the card.
  std::optional<double> price{};  ///< The price of a GPU-hour.
};

/// A `Plan` compares the modes on one kind of card.
struct Plan : Offer {
  std::vector<Need> needs{};
  std::optional<std::size_t> existing{};  ///< The number of these cards that the user has.
  /// The number of nodes that those are in, if the user gave their size.
  std::optional<std::size_t> existing_nodes{};
  std::size_t node_gpus = 0;
  std::vector<ModePlan> modes{};  ///< In the order of `infill::modes`.
  /// The index in `modes` of the recommended mode, and of the best that needs no change of code.
  std::size_t recommended = 0;
  std::size_t best_unmodified = 0;

  /// Returns whether the tenants are spread over the existing GPUs, which without a price cost
  /// nothing.
  [[nodiscard]] bool spreads() const noexcept { return existing && !price; }
  [[nodiscard]] const ModePlan& best() const { return modes[recommended]; }
  [[nodiscard]] const ModePlan& under(const Mode& mode) const {
    return *std::ranges::find(modes, &mode, &ModePlan::mode);
  }
  /// Returns the plan of the mode that the user asked for or, by default, of the recommended one.
  [[nodiscard]] const ModePlan& chosen(const PlanOptions& options) const {
    return options.mode != nullptr ? under(*options.mode) : best();
  }
  /// Returns whether a prediction that the placement serves its tenants means anything.
  [[nodiscard]] bool tests(const Placement& placement) const noexcept {
    return scenario.is_complete() && placement.is_tested();
  }
  /// Returns the tenant's name, followed by "/1" and so on if it has several replicas.
  [[nodiscard]] std::string name_of(const Replica& replica) const;
};

/// A `Survey` compares kinds of card with each other, and with the fleet that the user has now.
struct Survey {
  /// Without a number of GPUs from the user, the fleet has one for each replica.
  struct Fleet {
    GpuSpec gpu{};
    std::size_t gpus = 0;
    std::optional<double> price{};
  };
  struct Refusal {
    GpuSpec gpu;
    std::string reason;
  };

  PlanOptions options;
  std::vector<Plan> plans{};       ///< The best comes first. There is at least one.
  std::vector<Refusal> refused{};  ///< The cards that could not be planned for.
  std::optional<Fleet> now{};      ///< This is nullopt if the tenants cannot run on its card.
};

/// Returns whether two cards are the same product, even if a recording names one otherwise.
[[nodiscard]] bool is_same_model(const GpuSpec& a, const GpuSpec& b);

/// Plans for each of the offers under every mode. `present` is the card that the user has now.
/// @throws InputError if no card can be planned for, as when a tenant needs more memory than any
/// has.
[[nodiscard]] Survey survey_cards(std::vector<Offer> offers, Offer present,
                                  const PlanOptions& options);

/// Returns what the plan takes for granted, as phrases for a report.
[[nodiscard]] std::vector<std::string> assumptions_of(const Plan& plan, const PlanOptions& options);

/// Returns lines that say what traffic was recorded, and what of it the trials replayed.
[[nodiscard]] std::vector<std::string> replayed_in(const Plan& plan);

}  // namespace infill
