// Reads the output of `nvidia-smi -q`, in which each level of sections is indented by four spaces.

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/lines.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {
namespace {

class QueryTextReader {
 public:
  explicit QueryTextReader(LogReader& reader)
      : reader_(reader), writer_(reader, "-q"), when_{.snapshot = reader.next_snapshot()} {}

  // A line that cannot be read is an error, unless a new log follows, which shows that the logger
  // was killed in the middle of that line.
  void read(const Line& line) {
    if (!error_.empty() && !has_failed_ && !trimmed(line.text).empty()) {
      has_failed_ = !mentions(line.text, {"NVSMI LOG"});
      if (!has_failed_) {
        error_.clear();
        reader_.drop(line_);
        gpu_.reset();
      }
    }
    if (!error_.empty()) return;
    try {
      read_line(line);
    } catch (const InputError& error) {
      error_ = fmt::format("line {}: {}", line.number, error.what());
    }
  }

  void finish() {
    if (!error_.empty()) throw InputError(error_);
    end_gpu();
  }

 private:
  void read_line(const Line& line) {
    const std::string_view text = line.text;
    const std::size_t indent = text.find_first_not_of(' ');
    line_ = line.number;
    const bool is_whole =
        !line.is_open || text.ends_with(" MiB") || text.ends_with(" %") || text.ends_with(": None");
    // A logger that is started again continues the line at which it was killed.
    const bool is_restart = !text.starts_with("==") && mentions(text, {"==NVSMI LOG"});
    if (!is_whole || is_restart) return cut_off(indent);
    if (indent == std::string_view::npos) return;
    const std::size_t colon = text.find(" : ");
    const std::string_view key = trimmed(text.substr(0, colon));
    const std::string_view value =
        colon == std::string_view::npos ? "" : trimmed(text.substr(colon + 3));
    if (indent == 0) return read_heading(key, value);
    if (!gpu_) return;
    if (indent == 4) section_ = key;
    if (indent == 8) subsection_ = key;
    if (section_ == "Processes") return read_process(*gpu_, key, value);
    if (section_ == "MIG Device") return read_instance(*gpu_, indent, key, value);
    read_field(*gpu_, indent, key, value);
  }

  void end_gpu() {
    if (!gpu_) return;
    // A GPU that lacks fields which earlier ones had was cut off at the end of a line.
    const bool has_processes = gpu_->processes && !gpu_->processes->empty();
    const bool has_whole_process = has_processes && has_last_field_;
    const bool is_cut = (!has_list_ && (had_list_ || (had_memory_ && !gpu_->used_mib))) ||
                        (had_whole_process_ && has_processes && !has_whole_process);
    if (is_cut || !(has_list_ || gpu_->used_mib || gpu_->utilization || gpu_->has_failed)) {
      reader_.drop(line_);
    } else {
      had_list_ = has_list_;
      had_whole_process_ |= has_whole_process;
      had_memory_ = gpu_->used_mib.has_value();
      reader_.identify(gpu_->device, uuid_, bus_);
      writer_.add(*gpu_, when_);
    }
    gpu_.reset();
  }

  // Ends the current GPU at a line that may be cut off. It is kept only if its list of processes,
  // which is the last that matters, has ended.
  void cut_off(std::size_t indent) {
    if (gpu_ && has_list_ && (section_ != "Processes" || indent <= 4)) return end_gpu();
    if (gpu_ || indent != std::string_view::npos) reader_.drop(line_);
    gpu_.reset();
  }

  void read_heading(std::string_view key, std::string_view value) {
    if (key == "Timestamp") {
      end_gpu();
      when_ = reader_.read_time(value);
      has_time_ = true;
    } else if (key == "Attached GPUs" && !has_time_) {
      end_gpu();
      when_.snapshot = reader_.next_snapshot();
    } else if (key.starts_with("GPU ") && value.empty()) {
      end_gpu();
      gpu_.emplace();
      bus_ = trimmed(key.substr(4));
      uuid_.clear();
      section_.clear();
      has_list_ = false;
    }
  }

  void read_field(Snapshot& gpu, std::size_t indent, std::string_view key, std::string_view value) {
    if (indent == 4 && key == "Product Name") gpu.device.model = value;
    if (indent == 4 && key == "GPU UUID") uuid_ = value;
    if (indent == 4 && key == "Minor Number" && value != "N/A") gpu.device.index = value;
    if (indent != 8) return;
    if (section_ == "MIG Mode" && key == "Current") gpu.device.has_mig = value == "Enabled";
    if (section_ == "FB Memory Usage") read_memory(gpu, key, value);
    if (section_ != "Utilization") return;
    if (lowercase(key) == "gpu") gpu.read_utilization(value);
    if (key == "Encoder" || key == "Decoder")
      gpu.other_activity = std::max(gpu.other_activity, fraction(value));
  }

  static void read_memory(auto& part, std::string_view key, std::string_view value) {
    if (key == "Used") part.used_mib = quantity(value, "MiB");
    if (key == "Total") part.total_mib = quantity(value, "MiB");
  }

  void read_instance(Snapshot& gpu, std::size_t indent, std::string_view key,
                     std::string_view value) {
    if (indent == 8 && key == "GPU Instance ID") gpu.instances.push_back({std::string(value)});
    if (gpu.instances.empty()) return;
    Snapshot::Instance& instance = gpu.instances.back();
    if (key == "Multiprocessor count") instance.sms = quantity(value, "SMs").value_or(0);
    if (subsection_.ends_with("FB Memory Usage")) read_memory(instance, key, value);
  }

  void read_process(Snapshot& gpu, std::string_view key, std::string_view value) {
    if (key == "Processes") {
      has_list_ = !value.empty();
      instance_.clear();
      if (value == "None") gpu.processes.emplace();
    } else if (key == "GPU instance ID") {
      instance_ = value;
    } else if (key == "Process ID") {
      if (!gpu.processes) gpu.processes.emplace();
      gpu.processes->push_back({.pid = std::string(value), .instance = instance_});
      has_list_ = true;
      has_last_field_ = false;
    } else if (gpu.processes && !gpu.processes->empty()) {
      Process& process = gpu.processes->back();
      has_last_field_ = key == "Used GPU Memory" && !value.empty();
      if (key == "Type") process.type = value;
      if (key == "Name") process.name = value;
      if (key == "Used GPU Memory") process.used_mib = quantity(value, "MiB");
    }
  }

  LogReader& reader_;
  SnapshotWriter writer_;
  When when_;
  bool has_time_ = false;
  std::int64_t line_ = 0;
  std::optional<Snapshot> gpu_;
  std::string bus_;
  std::string uuid_;
  std::string section_;
  std::string subsection_;
  std::string instance_;         // The MIG instance of the process that comes next.
  bool has_list_ = false;        // Whether the GPU's "Processes" has said anything, if only "N/A".
  bool has_last_field_ = false;  // Whether the last process has been read up to its memory.

  // These say what earlier GPUs had.
  bool had_list_ = false;
  bool had_memory_ = false;
  bool had_whole_process_ = false;
  std::string error_;
  bool has_failed_ = false;
};

}  // namespace

void read_smi_text(InputFile& input, LogReader& reader) {
  QueryTextReader log(reader);
  for_each_line(input, [&](const Line& line) { log.read(line); });
  log.finish();
}

}  // namespace infill::fleet
