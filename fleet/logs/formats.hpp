#pragma once

#include <string_view>

#include "base/input/input_file.hpp"
#include "fleet/logs/log_reader.hpp"

// The reader of each format. All throw an `InputError` that names the place, but not the file.

namespace infill::fleet {

/// Reads the table that plain `nvidia-smi` prints.
void read_smi_table(InputFile& input, LogReader& reader);
/// Reads the output of `nvidia-smi -q`.
void read_smi_text(InputFile& input, LogReader& reader);
/// Reads the output of `nvidia-smi -q -x`.
void read_smi_xml(InputFile& input, LogReader& reader);
/// Reads the output of `nvidia-smi dmon` or `pmon`. Returns false if the input has the header of
/// neither.
[[nodiscard]] bool read_smi_monitor(InputFile& input, LogReader& reader);
/// Reads the CSV of nvidia-smi's --query-gpu or --query-compute-apps. Returns false if the input
/// has no such header, and `columns` is empty.
[[nodiscard]] bool read_smi_csv(InputFile& input, LogReader& reader,
                                const std::vector<std::string>& columns);

/// Reads saved scrapes of dcgm-exporter or nvidia_gpu_exporter.
void read_scrapes(InputFile& input, LogReader& reader);
/// Reads replies of Prometheus's query API. If they answer a query of our own, `metric` names the
/// series that have no name, and `step` is the query's.
void read_replies(InputFile& input, LogReader& reader, std::string_view metric = {}, Time step = 0);

}  // namespace infill::fleet
