#pragma once

#include <array>

#include <infill/profile.hpp>

namespace infill {

/// Pairs a member of `Counters` with its key in JSON.
struct CounterField {
  const char* key;
  std::optional<double> Counters::* member;
};

inline constexpr auto counter_fields = std::to_array<CounterField>({
    {"dram_utilization", &Counters::dram},
    {"sm_utilization", &Counters::sm},
    {"l2_utilization", &Counters::l2},
    {"l1_utilization", &Counters::l1},
    {"issue_utilization", &Counters::issue},
    {"fma_utilization", &Counters::fma},
    {"fp64_utilization", &Counters::fp64},
});

}  // namespace infill
