#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "base/input/input_file.hpp"
#include "fleet/logs/clock.hpp"
#include "fleet/logs/file_names.hpp"
#include "fleet/samples/sample_store.hpp"

namespace infill::fleet {

struct ReadOptions {
  /// The label or column that names a GPU's owner. If it is empty, the owner is the pod, or else
  /// the job, or else the process.
  std::string owner_label{};
  std::vector<std::string> columns{};  ///< The columns of a CSV file that has no header.
  Clock clock{};
};

/// Recognises the format of each log, and has it read into a `SampleStore`.
class LogReader {
 public:
  LogReader(SampleStore& store, ReadOptions options)
      : store_(store), options_(std::move(options)) {}

  /// Reads the files, in any order. `progress` gets the fraction of each that has been read.
  /// @throws InputError naming the file, the place and the cause.
  void read(std::span<const std::string> paths, const std::function<void(double)>& progress = {});

  /// Returns what the user should know about the files that have been read.
  [[nodiscard]] std::vector<std::string> warnings() const;

  // The readers of each format, in formats.hpp, call the functions below.

  /// Starts a file, or any other input, that warnings call `name`.
  void begin(const std::string& name);

  [[nodiscard]] SampleStore& store() noexcept { return store_; }
  [[nodiscard]] const ReadOptions& options() const noexcept { return options_; }
  /// Reads the log's next time, and warns if it shows that clocks went back in an unknown zone.
  [[nodiscard]] When read_time(std::string_view text);
  [[nodiscard]] std::int64_t next_snapshot() noexcept { return ++snapshots_; }

  /// Sets a device's `id` and `log`. Without a UUID, the GPU is known by `number`, which may be its
  /// index or its bus, and by its host or else its log.
  void identify(Device& device, std::string_view uuid, std::string_view number);

  void warn(const std::string& text);
  /// Notes that what starts or ends at this line was cut off, and has been left out.
  void drop(std::int64_t line);

  /// Returns the CSV columns that the logs of the current machine had last. A rotated log
  /// continues with them, and without a header.
  [[nodiscard]] std::vector<std::string>& columns_of_machine() { return columns_[machine_]; }

 private:
  enum class Outcome : std::uint8_t { read, empty, unknown };

  Outcome read_file(const std::filesystem::path& path, const std::function<void(double)>& progress,
                    bool may_continue);
  bool read_format(InputFile& input, bool may_continue);

  SampleStore& store_;
  ReadOptions options_;
  Clock clock_;
  Time last_time_ = 0;
  FileNames names_;
  std::string file_;
  std::string machine_;
  std::map<std::string, std::vector<std::string>> columns_;
  std::set<std::string> machines_without_uuids_;
  bool has_uuids_ = false;
  std::int64_t snapshots_ = 0;
  std::int64_t dropped_ = 0;
  std::int64_t first_dropped_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace infill::fleet
