#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <infill/gpu.hpp>

#include "base/output/output_file.hpp"

namespace infill {

/// While programs are recorded, each appends its records to one spool file as they arrive, so that
/// nothing depends on a clean exit. A line is one of these letters and then a JSON value.
enum class SpoolLine : char {
  event = 'E',     ///< A trace event, as PyTorch would write it.
  device = 'D',    ///< An entry of "deviceProperties".
  marker = 'M',    ///< One end of an NVTX range.
  memory = 'A',    ///< An allocation or a release.
  record = 'R',    ///< An event recorded on a stream.
  wait = 'W',      ///< A stream's wait for such an event.
  dropped = 'X',   ///< How many records CUPTI lost.
  unusable = 'U',  ///< How many records came without times.
  problem = 'P',   ///< A sentence for the user.
};

/// Whether a CUDA call of this name puts work on a stream. The others are not kept: a program that
/// polls makes millions.
[[nodiscard]] inline bool issues_work(std::string_view call) noexcept {
  const auto says = [&](std::string_view word) {
    return call.find(word) != std::string_view::npos;
  };
  return says("Launch") || says("Memcpy") || says("Memset");
}

/// Nanoseconds as a trace's microseconds. By digits, because a double would lose the last ones.
[[nodiscard]] inline std::string micros_text(std::uint64_t nanos) {
  return std::to_string(nanos / 1000) + "." + std::to_string(1000 + (nanos % 1000)).substr(1);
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
  /// Creates the spool beside `output`.
  /// @throws InputError at once if `output` cannot be written, before any work is wasted.
  explicit Spool(const std::filesystem::path& output);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

  /// Writes the recording, unless there are no kernels: then an older file stays as it is.
  /// `devices`, by ordinal, stand in for any that CUPTI did not describe.
  RecordingSummary finish(const std::vector<GpuSpec>& devices);

 private:
  OutputFile output_;
  std::filesystem::path path_;
};

}  // namespace infill
