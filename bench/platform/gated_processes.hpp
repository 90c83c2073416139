#pragma once

#include "bench/platform/platform.hpp"

namespace infill {

/// Returns an executor that models tenants as programs under `infill run`, on a card without MPS.
/// `replays` has an entry for each of `participants`, and the replays must outlive the executor.
[[nodiscard]] std::unique_ptr<Executor> model_gate(const Scenario& scenario,
                                                   std::span<const Participant> participants,
                                                   std::span<const Replay* const> replays,
                                                   const Conditions& conditions);

/// Describes that model's assumptions, for a report.
[[nodiscard]] std::string describe_gate();

}  // namespace infill
