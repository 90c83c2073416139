#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <infill/gpu.hpp>

#include "base/output/output_file.hpp"

namespace infill {

/// The kind of a line in a spool. A spool is a file to which recorded programs append their records
/// as they arrive, so that nothing depends on a clean exit. Each line is one of these letters and
/// then a JSON value.
enum class SpoolLine : char {
  event = 'E',     ///< A trace event, as PyTorch would write it.
  device = 'D',    ///< An entry of "deviceProperties".
  marker = 'M',    ///< One end of an NVTX range.
  memory = 'A',    ///< An allocation or a release.
  record = 'R',    ///< An event recorded on a stream.
  wait = 'W',      ///< A stream's wait for a recorded event.
  dropped = 'X',   ///< The number of records that CUPTI lost.
  unusable = 'U',  ///< The number of records that came without times.
  problem = 'P',   ///< A sentence for the user.
};

/// Returns whether a CUDA call of this name puts work on a stream. Recordings leave out all other
/// calls, because a program that polls makes millions.
[[nodiscard]] inline bool issues_work(std::string_view call) noexcept {
  const auto contains = [&](std::string_view word) {
    return call.find(word) != std::string_view::npos;
  };
  return contains("Launch") || contains("Memcpy") || contains("Memset");
}

/// The environment variable that tells the injected library where the spool is.
inline constexpr const char* spool_variable = "INFILL_SPOOL";

struct RecordingSummary {
  std::int64_t kernels = 0;
  std::int64_t dropped = 0;
  std::int64_t unusable = 0;
  std::vector<std::string> problems;
};

/// Owns a spool file, and turns it into a recording.
class Spool {
 public:
  /// Creates the spool in a private folder beside `output`, since it grows as large as the
  /// recording and the system's temporary folder may be in memory.
  /// @throws InputError if `output` cannot be written, so that no run is recorded in vain.
  explicit Spool(std::filesystem::path output, OutputRule rule = {});

  [[nodiscard]] std::filesystem::path path() const { return folder_ / "spool"; }

  /// Returns whether the spool ends in the middle of a line, as it does when a disk has filled up.
  [[nodiscard]] bool is_cut_off() const;

  /// Makes `finish` write to another file.
  void redirect(std::filesystem::path output) { output_ = std::move(output); }

  /// Writes the recording. If there are no kernels, it writes nothing and an older file stays.
  /// `devices` is indexed by ordinal, and supplies any device that CUPTI did not describe.
  RecordingSummary finish(const std::vector<GpuSpec>& devices);

 private:
  std::filesystem::path output_;
  OutputRule rule_;
  TemporaryFolder folder_;
};

}  // namespace infill
