#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>

#include "base/input/input_file.hpp"
#include "fleet/usage_counter.hpp"

namespace infill::fleet {

/// Reads log files and passes their samples to several `UsageCounter`s at once, one for each
/// period.
class LogReader {
 public:
  /// `owner_label` is the label of dcgm-exporter that names a GPU's owner. If it is empty, the
  /// owner is the pod, or else the job.
  LogReader(std::span<UsageCounter> counters, std::string owner_label)
      : counters_(counters), owner_label_(std::move(owner_label)) {}

  /// Reads one file, whose format is recognised by its content.
  /// @throws InputError naming the file, the place and the cause.
  void read(const std::filesystem::path& path, std::function<void(double)> progress = {});

  // The readers of each format, declared below, call these functions.
  [[nodiscard]] std::size_t open(const Series& series);
  void add(std::size_t handle, When when, double value);
  [[nodiscard]] std::int64_t next_snapshot() noexcept { return ++snapshots_; }
  void warn(const std::string& text);
  [[nodiscard]] const std::string& owner_label() const noexcept { return owner_label_; }
  /// Returns the name by which reports call the file that is being read.
  [[nodiscard]] const std::string& file() const noexcept { return file_; }

  std::vector<std::string> warnings;
  bool has_untimed = false;

 private:
  [[nodiscard]] std::string label_for(const std::filesystem::path& path);

  std::span<UsageCounter> counters_;
  std::string owner_label_;
  std::string file_;
  std::map<std::string, std::filesystem::path> labelled_;
  std::int64_t snapshots_ = 0;
  std::int64_t samples_ = 0;
};

/// Calls `visit` with each line, without its line end. An `InputError` from `visit` is thrown again
/// with the line's number.
void for_each_line(InputFile& input, const std::function<void(std::string_view)>& visit);

/// Reads the output of `nvidia-smi -q`.
void read_smi_log(InputFile& input, LogReader& reader);
/// Reads the CSV of nvidia-smi's --query-gpu or --query-compute-apps. Returns false if the input
/// has the header of neither.
[[nodiscard]] bool read_smi_table(InputFile& input, LogReader& reader);
/// Reads saved scrapes of dcgm-exporter.
void read_scrapes(InputFile& input, LogReader& reader);
/// Reads replies of Prometheus's query API.
void read_replies(InputFile& input, LogReader& reader);

}  // namespace infill::fleet
