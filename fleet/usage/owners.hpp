#pragma once

#include <span>
#include <vector>

#include "fleet/report.hpp"

namespace infill::fleet {

/// A `Holding` sums up what one owner, or nobody, did with one GPU or MIG instance.
struct Holding {
  std::size_t gpu = 0;  ///< An index into `FleetReport::gpus`.
  std::uint32_t part = 0;
  const Owner* owner = nullptr;
  Usage usage{};
  Time last_seen = 0;
  std::optional<Time> last_active{};
  bool has_ended = false;
  /// Whether the owner hardly ever used it, or had long stopped when it was last seen.
  bool is_spare = false;
};

/// Returns a row for each value of the owners' member `name`, with the most waste first, and with
/// what its owner could do. Holdings that have no such name get a row for each GPU.
[[nodiscard]] std::vector<OwnerRow> roll_up(std::span<const Holding> holdings,
                                            std::string Owner::* name, const FleetReport& report,
                                            Time idle_after);

}  // namespace infill::fleet
