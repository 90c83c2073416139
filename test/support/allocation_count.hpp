#pragma once

#include <cstdint>

namespace infill::test {

/// Returns the number of calls of `operator new` so far, on all threads, outside the test driver.
/// Linking allocation_count.cpp replaces that operator for the whole program.
[[nodiscard]] std::int64_t allocations() noexcept;

}  // namespace infill::test
