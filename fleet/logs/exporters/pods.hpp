#pragma once

#include <string>
#include <string_view>

#include "base/input/prometheus_reply.hpp"
#include "fleet/samples/sample.hpp"

// Works out from a series' labels who holds its GPU.

namespace infill::fleet {

/// Returns the value of the first of these labels that has one.
[[nodiscard]] std::string first_of(const Labels& labels,
                                   std::initializer_list<std::string_view> names);

/// Returns the name of the Deployment, StatefulSet, Job or the like that made a pod, as far as the
/// pod's name shows it. Any other pod is its own workload.
[[nodiscard]] std::string workload_of(std::string_view pod, const Labels& labels = {});

/// Returns the owner that the labels name. `label` is the value of --by. If `has_pods` is false,
/// the exporter knows no pods, so any pod in the labels is its own.
[[nodiscard]] Owner owner_of(const Labels& labels, const std::string& label, bool has_pods);

}  // namespace infill::fleet
