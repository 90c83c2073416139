#include "fleet/logs/smi/snapshot.hpp"

#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/numbers.hpp"
#include "base/text.hpp"
#include "fleet/samples/mig.hpp"

namespace infill::fleet {
namespace {

// Returns a process's name without its arguments.
std::string_view path_of(const Process& process) {
  return std::string_view(process.name).substr(0, process.name.find(" -"));
}

// Returns a process's name without its folders and arguments.
std::string_view program_of(const Process& process) {
  const std::string_view path = path_of(process);
  return path.substr(path.find_last_of("/\\") + 1);
}

// The table and pmon shorten long names, so these lists hold parts of names.
bool is_display(const Process& process) {
  const std::string name = lowercase(program_of(process));
  return name == "x" || name == "sway" ||
         mentions(name, {"xorg", "xwayland", "gnome-shell", "gnome-remote", "remote-desktop-daemon",
                         "kwin", "plasmashell", "mutter", "compiz", "cinnamon", "xfwm", "sddm",
                         "weston", "hyprland", "dwm.exe", "explorer.exe"});
}

bool is_daemon(const Process& process) {
  return is_mps_server(process) ||
         mentions(program_of(process),
                  {"nv-hostengine", "dcgm-exporter", "nvidia-persist", "nv-fabricmanag"});
}

// Returns the value of `Metric::processes` for a list. A desktop's process without a figure for its
// memory, as on Windows, may hold all of it. The daemons account for none, since before Volta,
// MPS's server holds the memory of its clients.
double users_in(const std::vector<Process>& processes, std::optional<double> used_mib) {
  const auto users = std::ranges::count_if(processes, is_user);
  if (users > 0 || processes.empty()) return static_cast<double>(users);
  double rest = used_mib.value_or(std::numeric_limits<double>::infinity());
  for (const Process& process : processes) {
    if (is_daemon(process)) continue;
    if (!process.used_mib || !used_mib) return only_desktop;
    rest -= *process.used_mib;
  }
  // A desktop has more memory than its processes are charged with.
  return rest > most_unexplained_mib ? 0 : only_desktop;
}

// Returns one MIG instance of a GPU, described as if it were a GPU.
Snapshot instance_of(const Snapshot& whole, const Snapshot::Instance& first) {
  Snapshot part{.device = whole.device, .used_mib = first.used_mib};
  double sms = 0;
  for (const Snapshot::Instance& one : whole.instances) sms += one.id == first.id ? one.sms : 0;
  part.device.instance = first.id;
  if (first.total_mib > 0) part.device.profile = profile_of_size(sms, first.total_mib.value_or(0));
  if (!whole.processes) return part;
  part.processes.emplace();
  for (const Process& process : *whole.processes) {
    if (process.instance == first.id) part.processes->push_back(process);
  }
  return part;
}

}  // namespace

bool is_user(const Process& process) {
  if (is_display(process) || is_daemon(process)) return false;
  // Newer drivers give a desktop's programs the type C+G. On Windows they have no figure for
  // memory.
  const bool is_desktops =
      process.used_mib ? *process.used_mib < 300 : process.name.ends_with(".exe");
  const bool only_draws = process.type == "G" || (process.type == "C+G" && is_desktops);
  return !only_draws || process.used_mib > most_unexplained_mib || process.utilization > 0.25;
}

bool is_mps_server(const Process& process) {
  return mentions(program_of(process), {"cuda-mps", "mps-server"});
}

void Snapshot::read_utilization(std::string_view text) {
  utilization = fraction(text);
  has_failed = !utilization && mentions(text, {"ERR!", "requires reset", "is lost"});
}

std::optional<double> quantity(std::string_view text, std::string_view unit) {
  const std::size_t digits = text.size() - (text.ends_with(unit) ? unit.size() : 0);
  if (const auto value = parse_double(trimmed(text.substr(0, digits)))) return value;
  if (text.empty() || text == "-" || text.starts_with('[') ||
      mentions(text, {"N/A", "Unknown", "Not ", "Insufficient", "GPU ", "ERR", "deprecated"}))
    return std::nullopt;
  throw InputError(fmt::format("\"{}\" is not a number of {}. Give the file as nvidia-smi wrote it",
                               printable(text, 40), unit));
}

std::optional<double> fraction(std::string_view text) {
  const std::optional<double> percent = quantity(text, "%");
  return percent ? std::optional(*percent / 100) : std::nullopt;
}

Owner owner_of_process(const Process& process, const Device& device, const ReadOptions& options) {
  std::string_view program = program_of(process);
  if (program.empty()) program = "a process";
  // The folders tell apart the programs of different people, such as each one's own Python.
  const std::string_view path = process.name.empty() ? program : path_of(process);
  const std::string place = device.host.empty() ? "in " + device.log : "on " + device.host;
  const std::string name = fmt::format("{} (pid {} {})", program, process.pid, place);
  return {.name = options.owner_label.empty() ? name : "",
          .member = name,
          .workload = device.id.starts_with("GPU-") ? fmt::format("{} on {}", path, device.id)
                                                    : fmt::format("{} on GPU {}", path, device.id),
          .is_process = true};
}

void SnapshotWriter::add(const Snapshot& snapshot, When when) {
  if (snapshot.instances.empty()) return add_part(snapshot, when);
  for (const Snapshot::Instance& instance : snapshot.instances) {
    if (&*std::ranges::find(snapshot.instances, instance.id, &Snapshot::Instance::id) == &instance)
      add_part(instance_of(snapshot, instance), when);
  }
}

void SnapshotWriter::add_part(const Snapshot& snapshot, When when) {
  const Device& device = snapshot.device;
  key_.assign(device.id).append(device.model).append(device.instance) += device.has_mig ? 'm' : ' ';
  Handles& handles = handles_[key_];
  SampleStore& store = reader_.store();
  const auto add_value = [&](Metric metric, std::optional<double> value) {
    if (!value) return;
    std::optional<std::size_t>& handle = handles.at(index_of(metric));
    if (!handle) handle = store.open({.device = device, .metric = metric, .source = source_});
    store.add(*handle, when, *value);
  };
  if (snapshot.has_failed || !(snapshot.used_mib || snapshot.utilization ||
                               snapshot.other_activity || snapshot.processes)) {
    reader_.warn(fmt::format("{}{} shows {} in some samples, so that time counts as unknown",
                             device.id.starts_with("GPU-") ? "" : "GPU ", device.id,
                             snapshot.has_failed ? "an error" : "neither memory nor activity"));
    // A missing value still makes the GPU count as one of the fleet's.
    return add_value(Metric::used_mib, std::nan(""));
  }
  add_value(Metric::used_mib, snapshot.used_mib);
  add_value(Metric::total_mib, snapshot.total_mib);
  add_value(Metric::utilization, snapshot.utilization);
  add_value(Metric::other_activity, snapshot.other_activity);
  if (!snapshot.processes) return;
  add_value(Metric::processes, users_in(*snapshot.processes, snapshot.used_mib));
  for (const Process& process : *snapshot.processes) {
    if (is_user(process)) add_process(device, process, when);
  }
}

void SnapshotWriter::add_process(const Device& device, const Process& process, When when) {
  const bool counts = is_user(process);
  Series series{.device = device,
                .owner = counts ? owner_of_process(process, device, reader_.options()) : Owner{},
                .source = source_,
                .is_partial = true};
  SampleStore& store = reader_.store();
  store.add(store.open(series), when, counts ? 1 : 0);
  if (!counts || !process.utilization) return;
  series.metric = Metric::utilization;
  store.add(store.open(series), when, *process.utilization);
}

}  // namespace infill::fleet
