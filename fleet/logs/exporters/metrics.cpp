#include "fleet/logs/exporters/metrics.hpp"

#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "fleet/logs/exporters/pods.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {
namespace {

constexpr double from_percent = 0.01;
constexpr double from_bytes = 1.0 / MiB;

constexpr auto metric_table = std::to_array<KnownMetric>({
    {"nvidia_smi_gpu_info", std::nullopt},
    {"nvidia_smi_mig_info", std::nullopt},
    {"DCGM_FI_DEV_FB_USED", Metric::used_mib},
    {"DCGM_FI_DEV_FB_FREE", Metric::free_mib},
    {"DCGM_FI_DEV_GPU_UTIL", Metric::utilization, from_percent},
    {"DCGM_FI_DEV_ENC_UTIL", Metric::other_activity, from_percent},
    {"DCGM_FI_DEV_DEC_UTIL", Metric::other_activity, from_percent},
    {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", Metric::engine_activity},
    {"DCGM_FI_PROF_SM_ACTIVE", Metric::sm_activity},
    {"DCGM_FI_PROF_SM_OCCUPANCY", Metric::sm_occupancy},
    {"nvidia_smi_memory_used_bytes", Metric::used_mib, from_bytes},
    {"nvidia_smi_memory_total_bytes", Metric::total_mib, from_bytes},
    {"nvidia_smi_utilization_gpu_ratio", Metric::utilization},
    {"nvidia_smi_utilization_encoder_ratio", Metric::other_activity},
    {"nvidia_smi_utilization_decoder_ratio", Metric::other_activity},
    // The count includes MPS's daemons, so it only shows that there is a list. Each process has a
    // series of the next metric.
    {"nvidia_smi_compute_apps", Metric::processes, 0},
    {"nvidia_smi_compute_app_info", Metric::processes},
    {"nvidia_smi_mig_memory_used_bytes", Metric::used_mib, from_bytes},
    {"nvidia_smi_mig_graphics_activity_ratio", Metric::engine_activity},
    {"nvidia_smi_mig_sm_activity_ratio", Metric::sm_activity},
    {"nvidia_smi_mig_sm_occupancy_ratio", Metric::sm_occupancy},
});

Device device_of(const KnownMetric& metric, const Labels& labels, LogReader& reader) {
  const bool is_dcgm = metric.name.starts_with("DCGM");
  Device device{
      .id = {},
      .model = first_of(labels, {is_dcgm ? "modelName" : "name"}),
      .host = first_of(labels, {"Hostname", "hostname", "node", "kubernetes_node", "instance"}),
      .index = first_of(labels, {"gpu", "index", "device"}),
      .instance = first_of(labels, {"GPU_I_ID", "gpu_instance_id"}),
      .profile = first_of(labels, {"GPU_I_PROFILE", "profile"})};
  // An exporter that is not told its node's name gives that of its own pod.
  const std::string node = first_of(labels, {"node", "kubernetes_node"});
  if (!node.empty() && device.host == first_of(labels, {"pod"})) device.host = node;
  device.has_mig = !device.instance.empty();
  std::string uuid = first_of(labels, {"UUID", "uuid"});
  if (uuid.empty() && device.index.empty()) {
    throw InputError(fmt::format(
        "a series of {} has no UUID or gpu label. Keep the exporter's labels", metric.name));
  }
  // nvidia_gpu_exporter leaves the prefix out.
  if (!uuid.empty() && !uuid.starts_with("GPU-")) uuid.insert(0, "GPU-");
  reader.identify(device, uuid, device.index);
  return device;
}

}  // namespace

std::span<const KnownMetric> known_metrics() noexcept { return metric_table; }

const KnownMetric* find_metric(std::string_view name) noexcept {
  const auto* const found = std::ranges::find(metric_table, name, &KnownMetric::name);
  return found == metric_table.end() ? nullptr : found;
}

std::optional<ExportedSeries> open_exported(const KnownMetric& metric, const Labels& labels,
                                            LogReader& reader, Time step) {
  SampleStore& store = reader.store();
  const Device device = device_of(metric, labels, reader);
  if (!metric.metric) {
    store.describe(device);
    return std::nullopt;
  }
  // Where Prometheus renames a GPU's pod, the plain `pod` of all its series is the exporter's.
  if (labels.contains("exported_pod") && labels.contains("pod"))
    store.disown(first_of(labels, {"job"}));
  const bool is_dcgm = metric.name.starts_with("DCGM");
  Series series{.device = device,
                .metric = *metric.metric,
                .owner = owner_of(labels, reader.options().owner_label, is_dcgm),
                .source = fmt::format("{} {}", is_dcgm, first_of(labels, {"instance"})),
                .step = step};
  // Two metrics may mean the same, and one pod may have several series, as for two containers.
  if (series.metric == Metric::other_activity) series.detail = metric.name;
  series.detail += first_of(labels, {"vgpu"});
  if (metric.name == "nvidia_smi_compute_app_info") {
    const Process process{first_of(labels, {"pid"}), first_of(labels, {"process_name"})};
    if (!is_user(process)) return std::nullopt;
    series.owner = owner_of_process(process, device, reader.options());
    series.is_partial = true;
  }
  // NVML cannot measure utilisation under MIG, so an exported value is treated as missing.
  const bool is_from_nvml = metric.scale == from_percent;
  return ExportedSeries{store.open(series),
                        is_from_nvml && device.has_mig ? std::nan("") : metric.scale};
}

}  // namespace infill::fleet
