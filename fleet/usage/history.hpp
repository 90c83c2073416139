#pragma once

#include <vector>

#include "fleet/report.hpp"
#include "fleet/usage/states.hpp"

namespace infill::fleet {

[[nodiscard]] constexpr State state_of(Doing doing) noexcept {
  if (doing == Doing::free) return State::free;
  if (doing == Doing::unused) return State::unused;
  return doing == Doing::idle ? State::held_idle : State::working;
}

/// Divides `period` into the equal spans in which a page draws it, and adds one GPU to the fleet's
/// `history`. Returns the state that the GPU was mostly in during each span, or nullopt for a span
/// that is mostly without samples.
[[nodiscard]] std::vector<std::optional<State>> add_to_history(std::vector<ByState>& history,
                                                               Span period, const GpuHistory& gpu);

}  // namespace infill::fleet
