#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>

// Lets the test drivers of several processes share one card's memory, through the file that
// TEST_DRIVER_CARD names. Each process locks one slot of that file, and writes there how much it
// has taken. A process's lock ends with it, so its memory then counts as free.

namespace infill::test_driver {

inline constexpr std::size_t total_memory = std::size_t{80} << 30U;

/// Returns what each process that has a slot has taken.
[[nodiscard]] std::map<pid_t, std::size_t> processes_on_card();

/// Returns the memory that other processes have taken.
[[nodiscard]] std::size_t taken_by_others();

/// Tells other processes that this one has taken `bytes` in all.
void publish_taken(std::size_t bytes);

}  // namespace infill::test_driver
