#include "fleet/logs/smi/csv_columns.hpp"

#include "base/text.hpp"

namespace infill::fleet {

CsvColumns::CsvColumns(const CsvReader& table) : table_(&table) {
  if (!pid_ && !used_ && !(free_ && total_) && !utilization_ && !traffic_)
    table.fail("it has no column pid, memory.used or utilization.gpu. Query one of them");
}

bool CsvColumns::is_heading(std::string_view cell) {
  return cell == "timestamp" || cell == "uuid" || cell == "index" || cell == "pid" ||
         cell.starts_with("memory.") || cell.starts_with("utilization.");
}

CsvColumns::Column CsvColumns::any_of(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const Column column = table_->find(name)) return column;
  }
  return std::nullopt;
}

std::optional<double> CsvColumns::used_memory(std::optional<double> total) const {
  if (used_) return quantity(cell(used_), "MiB");
  const std::optional<double> free = quantity(cell(free_), "MiB");
  if (!free || !total) return std::nullopt;
  // What is not free includes what the driver reserves.
  const double rest = *total - *free;
  if (const auto reserved = quantity(cell(reserved_), "MiB"))
    return std::max(0.0, rest - *reserved);
  return rest > most_unexplained_mib ? rest : 0;
}

void CsvColumns::read(Snapshot& gpu) const {
  gpu.device.model = cell(model_);
  gpu.device.host = cell(host_);
  gpu.device.index = cell(index_);
  if (pid_) return;
  gpu.total_mib = quantity(cell(total_), "MiB");
  gpu.used_mib = used_memory(gpu.total_mib);
  gpu.read_utilization(cell(utilization_));
  gpu.other_activity =
      std::max({fraction(cell(encoder_)), fraction(cell(decoder_)), fraction(cell(traffic_))});
  // A GPU under MIG has no utilisation.
  gpu.device.has_mig = mig_ ? cell(mig_) == "Enabled" : mentions(cell(utilization_), {"N/A"});
}

Process CsvColumns::process() const {
  return {.pid = std::string(cell(pid_)), .name = std::string(cell(program_))};
}

}  // namespace infill::fleet
