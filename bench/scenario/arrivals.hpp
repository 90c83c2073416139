#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// `Arrivals` describes when a tenant's requests arrive.
struct Arrivals {
  enum class Pattern : std::uint8_t {
    poisson,
    uniform,
    bursty,    ///< The gaps are gamma-distributed, with a coefficient of variation of 2.
    recorded,  ///< The gaps repeat `gaps`, scaled to match the rate.
  };

  double rate = 0;  ///< The mean number of requests a second.
  Pattern pattern = Pattern::poisson;
  std::vector<double> gaps{};  ///< The recorded gaps between arrivals, in seconds.
};

/// Reads a file of gaps in seconds, written one a line or as a JSON array. The rate of the result
/// is the inverse of the mean gap.
/// @throws InputError
[[nodiscard]] Arrivals read_arrivals(const std::filesystem::path& path);

/// Returns the arrival times before `duration`. Each pair of seed and tenant has its own random
/// sequence.
[[nodiscard]] std::vector<Duration> arrival_times(const Arrivals& arrivals, Duration duration,
                                                  std::uint64_t seed, std::size_t tenant);

}  // namespace infill
