#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "base/input/input_file.hpp"
#include "fleet/usage_counter.hpp"

namespace infill::fleet {

/// Where the readers put samples: into several censuses at once, one for each period.
class LogReader {
 public:
  /// `owner_label` names dcgm-exporter's label for owners; empty for the pod, or else the job.
  LogReader(std::span<UsageCounter> counters, std::string owner_label)
      : counters_(counters), owner_label_(std::move(owner_label)) {}

  /// Recognises the format by content.
  /// @throws InputError naming the file, the place and the cause.
  void read(const std::filesystem::path& path, std::function<void(double)> progress = {});

  // For the readers.
  [[nodiscard]] std::size_t open(const Series& series);
  void add(std::size_t handle, When when, double value);
  [[nodiscard]] std::int64_t next_snapshot() noexcept { return ++snapshots_; }
  void warn(const std::string& text);
  [[nodiscard]] const std::string& owner_label() const noexcept { return owner_label_; }
  [[nodiscard]] const std::string& file() const noexcept { return file_; }

  std::vector<std::string> warnings;
  bool has_untimed = false;

 private:
  std::span<UsageCounter> counters_;
  std::string owner_label_;
  std::string file_;
  std::int64_t snapshots_ = 0;
  std::int64_t samples_ = 0;
};

/// Calls `visit` with each line, less its end. An `InputError` from it gets the line's number.
void for_each_line(InputFile& input, const std::function<void(std::string_view)>& visit);

void read_smi_log(InputFile& input, LogReader& reader);
/// False if it has no header of --query-gpu or --query-compute-apps.
[[nodiscard]] bool read_smi_table(InputFile& input, LogReader& reader);
void read_scrapes(InputFile& input, LogReader& reader);
void read_replies(InputFile& input, LogReader& reader);

}  // namespace infill::fleet
