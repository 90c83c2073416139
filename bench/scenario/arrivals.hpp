#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// When a tenant's requests come.
struct Arrivals {
  enum class Pattern : std::uint8_t {
    poisson,
    uniform,
    bursty,    ///< Gamma gaps with a coefficient of variation of 2.
    recorded,  ///< `gaps`, over and over, stretched to the rate.
  };

  double rate = 0;  ///< Requests a second.
  Pattern pattern = Pattern::poisson;
  std::vector<double> gaps{};  ///< In seconds.
};

/// Gaps in seconds, one a line or as a JSON array. The rate is theirs.
/// @throws InputError
[[nodiscard]] Arrivals read_arrivals(const std::filesystem::path& path);

/// The arrivals before `duration`. Each tenant draws from its own sequence of the seed.
[[nodiscard]] std::vector<Duration> arrival_times(const Arrivals& arrivals, Duration duration,
                                                  std::uint64_t seed, std::size_t tenant);

}  // namespace infill
