#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace infill {

/// What `infill doctor` saw work on green contexts, on one card under one build of the driver.
struct LaneProof {
  bool kernels = false;
  bool libraries = false;

  friend bool operator==(const LaneProof&, const LaneProof&) = default;
};

/// In $XDG_CACHE_HOME/infill, or ~/.cache/infill.
/// @throws InputError when neither variable is set.
[[nodiscard]] std::filesystem::path lane_proof_path(const std::string& uuid);

/// Returns nothing unless there is a readable proof for this card, for the CUDA version `driver`,
/// and for the build of the driver that this process has loaded.
[[nodiscard]] std::optional<LaneProof> load_lane_proof(const std::string& uuid, int driver);

/// @throws InputError
void save_lane_proof(const std::string& uuid, int driver, const LaneProof& proof);

}  // namespace infill
