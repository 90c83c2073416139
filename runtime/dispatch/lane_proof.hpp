#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace infill {

/// A `LaneProof` records which kinds of work `infill doctor` saw run correctly on green contexts. A
/// proof holds for one card under one build of the driver.
struct LaneProof {
  bool kernels = false;
  bool libraries = false;

  friend bool operator==(const LaneProof&, const LaneProof&) = default;
};

/// Returns the path of a card's proof, which is in $XDG_CACHE_HOME/infill or else ~/.cache/infill.
/// @throws InputError when neither XDG_CACHE_HOME nor HOME is an absolute path.
[[nodiscard]] std::filesystem::path lane_proof_path(const std::string& uuid);

/// Returns nullopt unless there is a readable proof for this card, for the CUDA version `driver`,
/// and for the build of the driver that this process has loaded.
[[nodiscard]] std::optional<LaneProof> load_lane_proof(const std::string& uuid, int driver);

/// @throws InputError
void save_lane_proof(const std::string& uuid, int driver, const LaneProof& proof);

}  // namespace infill
