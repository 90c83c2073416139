#pragma once

#include <span>
#include <vector>

#include "fleet/report.hpp"

namespace infill::fleet {

/// A `Holding` sums up what one owner, or nobody, did with one GPU or MIG instance.
struct Holding {
  std::size_t gpu = 0;     ///< An index into `FleetReport::gpus`.
  std::uint32_t part = 0;  ///< 0 for the whole GPU, and otherwise one of its MIG instances.
  const Owner* owner = nullptr;
  Usage usage{};
  Time last_seen = 0;
  std::optional<Time> last_active{};
  bool has_ended = false;
  /// For how long the owner had not used it when it was last seen, if that was long enough to give
  /// it back, and otherwise 0.
  Time spare_for = 0;
};

/// Groups the holdings by one field of their owners, such as `&Owner::workload`. Returns a row for
/// each group, with the most waste first. Holdings whose field is empty get a row for each GPU.
/// An idle process gets its own row if others of its program work.
[[nodiscard]] std::vector<OwnerRow> roll_up(std::span<const Holding> holdings,
                                            std::string Owner::* field, const FleetReport& report,
                                            Time idle_after);

}  // namespace infill::fleet
