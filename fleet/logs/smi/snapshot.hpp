#pragma once

#include <array>
#include <unordered_map>

#include "fleet/logs/log_reader.hpp"

// Every format of nvidia-smi is first read into these types, so that all are weighed alike.

namespace infill::fleet {

struct Process {
  std::string pid;
  std::string name{};
  std::string type{};      ///< "C" for compute, "G" for graphics, or several, like "C+G".
  std::string instance{};  ///< The ID of its MIG instance, if it has one.
  std::optional<double> used_mib{};
  std::optional<double> utilization{};
};

/// Returns false for a display server, a daemon of MPS or of monitoring, and a small program that
/// only draws, such as a browser.
[[nodiscard]] bool is_user(const Process& process);

/// Returns whether the process is MPS's server, which runs the kernels of its clients.
[[nodiscard]] bool is_mps_server(const Process& process);

/// What nvidia-smi said about one GPU at one moment. Activity is in fractions.
struct Snapshot {
  /// nvidia-smi lists each compute instance, with the ID and the memory of its GPU instance.
  struct Instance {
    std::string id;
    double sms = 0;
    std::optional<double> used_mib{};
    std::optional<double> total_mib{};
  };

  Device device;
  std::optional<double> used_mib{};
  std::optional<double> total_mib{};
  std::optional<double> utilization{};
  std::optional<double> other_activity{};
  std::optional<std::vector<Process>> processes{};  ///< This is nullopt without a list.
  std::vector<Instance> instances{};
  bool has_failed = false;  ///< Whether the GPU reports an error, so that its figures mean nothing.

  /// Sets `utilization` from a text such as "90 %", and `has_failed` if the text is an error.
  /// @throws InputError as `fraction` does.
  void read_utilization(std::string_view text);
};

/// Parses a value such as "538 MiB", or "538" under --format=csv,nounits. Returns nullopt for
/// "N/A", "[Not Supported]" and the like.
/// @throws InputError for any other text.
[[nodiscard]] std::optional<double> quantity(std::string_view text, std::string_view unit);

/// Parses a percentage as `quantity` does, and returns it as a fraction.
[[nodiscard]] std::optional<double> fraction(std::string_view text);

/// Turns snapshots into samples.
class SnapshotWriter {
 public:
  /// `source` names the format.
  SnapshotWriter(LogReader& reader, std::string source)
      : reader_(reader), source_(std::move(source)) {}

  void add(const Snapshot& snapshot, When when);

  /// Adds a row of --query-compute-apps, which says nothing of the GPU's other processes.
  void add_process(const Device& device, const Process& process, When when);

 private:
  using Handles = std::array<std::optional<std::size_t>, metric_count>;

  // Adds the samples of a whole GPU, or of a MIG instance that is described as if it were one.
  void add_part(const Snapshot& snapshot, When when);

  LogReader& reader_;
  std::string source_;
  // The open series that have no owner, by the device's ID, model and instance.
  std::unordered_map<std::string, Handles> handles_;
  std::string key_;
};

/// Returns the owner that a process stands for where nothing says who was assigned the GPU.
[[nodiscard]] Owner owner_of_process(const Process& process, const Device& device,
                                     const ReadOptions& options);

}  // namespace infill::fleet
