#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "profiler/cupti/api.hpp"
#include "profiler/cupti/spool.hpp"

namespace infill {

/// Returns the spool lines for a buffer of CUPTI's activity records. `pid` keeps apart the
/// correlation ids and streams of processes that share a spool.
[[nodiscard]] std::string decode_buffer(const CuptiApi& api, std::span<std::uint8_t> buffer,
                                        std::uint32_t pid);

/// Returns the spool line for a profiler step between two of CUPTI's timestamps.
[[nodiscard]] std::string step_line(std::int64_t step, std::uint64_t start, std::uint64_t end,
                                    std::uint32_t pid);
/// Returns the spool line for a count of dropped or unusable records, or "" if the count is 0.
[[nodiscard]] std::string count_line(SpoolLine kind, std::size_t count);
/// Returns the spool line for a message to the user.
[[nodiscard]] std::string problem_line(const std::string& problem);

}  // namespace infill
