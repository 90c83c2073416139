#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "profiler/cupti/api.hpp"
#include "profiler/cupti/spool.hpp"

namespace infill {

/// The spool lines for a buffer of activity records. `pid` keeps apart the correlation ids and
/// streams of processes that share a spool.
[[nodiscard]] std::string decode_buffer(const CuptiApi& api, std::span<std::uint8_t> buffer,
                                        std::uint32_t pid);

/// A profiler step, between two of CUPTI's timestamps.
[[nodiscard]] std::string step_line(std::int64_t step, std::uint64_t start, std::uint64_t end,
                                    std::uint32_t pid);
[[nodiscard]] std::string count_line(SpoolLine kind, std::size_t count);
[[nodiscard]] std::string problem_line(const std::string& problem);

}  // namespace infill
