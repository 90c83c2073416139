#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/input/csv.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {

/// Finds the columns of --query-gpu or --query-compute-apps in a table, and reads its current row.
class CsvColumns {
 public:
  using Column = std::optional<std::size_t>;

  /// @throws InputError if no column says whether a GPU is in use.
  explicit CsvColumns(const CsvReader& table);

  /// Returns whether `cell` is the name of a column that nvidia-smi has, with or without its unit.
  [[nodiscard]] static bool is_heading(std::string_view cell);

  [[nodiscard]] bool lists_processes() const noexcept { return pid_.has_value(); }
  [[nodiscard]] bool names_gpus() const noexcept { return uuid_ || number_; }
  [[nodiscard]] bool has_times() const noexcept { return time_.has_value(); }

  [[nodiscard]] std::string_view time() const { return cell(time_); }
  [[nodiscard]] std::string_view uuid() const { return cell(uuid_); }
  /// Returns the GPU's index, or else its bus, its serial number or its UUID.
  [[nodiscard]] std::string_view number() const { return cell(number_ ? number_ : uuid_); }

  /// Sets all that a row can give of a snapshot, but for its device's `id` and `log`.
  /// @throws InputError for a cell that is not what its column needs.
  void read(Snapshot& gpu) const;
  [[nodiscard]] Process process() const;

 private:
  [[nodiscard]] Column any_of(std::initializer_list<std::string_view> names) const;
  [[nodiscard]] std::string_view cell(Column column) const {
    return column ? table_->text(*column) : std::string_view();
  }
  [[nodiscard]] std::optional<double> used_memory(std::optional<double> total) const;

  const CsvReader* table_;
  Column time_ = any_of({"timestamp", "time", "datetime"});
  Column uuid_ = any_of({"uuid", "gpu_uuid"});
  Column index_ = any_of({"index"});
  Column number_ = any_of({"index", "pci.bus_id", "gpu_bus_id", "pci.bus", "serial", "gpu_serial"});
  Column host_ = any_of({"hostname", "host", "node"});
  Column pid_ = any_of({"pid"});
  Column model_ = pid_ ? any_of({"gpu_name"}) : any_of({"name", "gpu_name"});
  Column program_ = any_of({"process_name", "name"});
  Column used_ = any_of({"memory.used"});
  Column free_ = any_of({"memory.free"});
  Column total_ = any_of({"memory.total"});
  Column reserved_ = any_of({"memory.reserved"});
  Column utilization_ = any_of({"utilization.gpu"});
  Column encoder_ = any_of({"utilization.encoder"});
  Column decoder_ = any_of({"utilization.decoder"});
  // Memory traffic shows nothing that utilisation does not.
  Column traffic_ = utilization_ ? std::nullopt : any_of({"utilization.memory"});
  Column mig_ = any_of({"mig.mode.current"});
};

}  // namespace infill::fleet
