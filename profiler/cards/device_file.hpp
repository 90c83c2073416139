#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <infill/profile.hpp>

#include "profiler/cards/conditions.hpp"
#include "profiler/scaling/scaling_model.hpp"

namespace infill {

/// What `infill calibrate` changes in the model.
struct Calibration {
  std::string source{};  ///< "measured" or "test-driver"; empty without a calibration.
  Conditions conditions{};
  double sm_bandwidth = 1;  ///< What an SM pulls from DRAM, against the scaling model's own figure.

  [[nodiscard]] ScalingConstants scaling() const noexcept;
};

/// A card, with the measurements that its calibration was fitted to.
struct DeviceFile {
  struct Curve {
    std::string workload;
    std::vector<ScalingPoint> points;
  };
  struct Pair {
    std::string workload;
    std::string beside;
    double slowdown = 0;
    std::optional<double> predicted{};  ///< It is known once the model has been fitted.
  };

  GpuSpec gpu;
  Calibration calibration{};
  std::vector<Curve> curves{};
  std::vector<Pair> pairs{};
  std::vector<Profile> profiles{};  ///< The pairs' workloads, kept only until the fit.
};

/// A card of infill's table, or else the device file of that name in `folder`.
/// @throws InputError
[[nodiscard]] DeviceFile find_device(const std::string& name,
                                     const std::filesystem::path& folder = {});

[[nodiscard]] std::string serialize_device(const DeviceFile& device);

/// The file's names for the host's costs.
inline constexpr auto cost_fields = std::to_array<std::pair<const char*, Duration HostCosts::*>>({
    {"launch_call", &HostCosts::launch_call},
    {"launch_latency", &HostCosts::launch_latency},
    {"stream_gap", &HostCosts::stream_gap},
    {"lane_gap", &HostCosts::lane_gap},
    {"graph_period", &HostCosts::graph_period},
    {"completion_delay", &HostCosts::completion_delay},
});

}  // namespace infill
