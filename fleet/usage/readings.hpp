#pragma once

#include <array>
#include <optional>

#include "fleet/samples/sample_store.hpp"

// Sums up the values of one GPU's series, where states.hpp looks only at their levels.

namespace infill::fleet {

/// The mean of each kind of activity, by `index_of` its metric. The weights are GPU-milliseconds.
using Means = std::array<Mean, metric_count>;

/// Returns a GPU's mean activity in `period`, which is all time, or the time before or after the
/// store's split. Every moment counts once, however many series show it.
[[nodiscard]] Means mean_activity(const SampleStore& store, const SampleStore::Gpu& gpu,
                                  Span period);

/// The memory of a whole GPU, over all of its samples.
struct MemoryUse {
  std::optional<double> lowest_mib{};
  std::optional<double> highest_mib{};
  std::optional<double> total_mib{};  ///< From the logs, or else from infill's table of cards.
};

[[nodiscard]] MemoryUse memory_use(const SampleStore::Gpu& gpu);

}  // namespace infill::fleet
