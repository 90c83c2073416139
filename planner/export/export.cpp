#include "planner/export/export.hpp"

#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <infill/error.hpp>

#include "base/output/output_file.hpp"
#include "base/text.hpp"
#include "profiler/occupancy.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

// A JSON string is one in YAML and in TOML too.
std::string in_quotes(const std::string& text) {
  return nlohmann::json(printable(text, 256))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

class Exporter {
 public:
  Exporter(const Plan& plan, const Mode& mode, const Placement& placement, fs::path folder)
      : plan_(plan), mode_(mode), folder_(std::move(folder)) {
    for (const PlannedGpu& gpu : placement.gpus)
      profiles_.insert(gpu.layout.begin(), gpu.layout.end());
    make_folder(folder_);
    for (std::size_t i = 0; i < placement.gpus.size(); ++i)
      add(placement.gpus[i], fmt::format("gpu-{}", i));
    write("pods.yaml", pods_);
    if (mode.uses_mig) write("mig-parted.yaml", "version: v1\nmig-configs:\n" + mig_configs_);
  }

  std::vector<std::string> files;

 private:
  void add(const PlannedGpu& gpu, const std::string& name) {
    write("device-plugin-" + name + ".yaml", plugin_config(gpu));
    if (mode_.uses_mig) {
      mig_configs_ += fmt::format(
          "  {}:\n    - devices: all\n      mig-enabled: true\n      mig-devices:\n", name);
      for (const std::string& profile : std::set(gpu.layout.begin(), gpu.layout.end())) {
        mig_configs_ +=
            fmt::format("        \"{}\": {}\n", profile, std::ranges::count(gpu.layout, profile));
      }
    }
    if (mode_.sharing == Sharing::infill) {
      write("tenants-" + name + ".toml", tenant_file(gpu));
      add_pod("infill-" + name, name, "nvidia.com/gpu", {});
      return;
    }
    for (const Outcome& outcome : gpu.tenants) {
      add_pod(spec_of(outcome).name, name,
              resource(outcome.instance ? gpu.layout[*outcome.instance] : ""),
              mps_variables(gpu, outcome));
    }
  }

  [[nodiscard]] const TenantSpec& spec_of(const Outcome& outcome) const {
    return plan_.scenario.tenants[outcome.tenant];
  }

  [[nodiscard]] std::string resource(const std::string& profile) const {
    return profiles_.size() > 1 ? "nvidia.com/mig-" + profile : "nvidia.com/gpu";
  }

  // The plugin has no uncapped MPS, so for that it only advertises replicas.
  [[nodiscard]] std::string plugin_config(const PlannedGpu& gpu) const {
    const char* const strategy = profiles_.size() > 1 ? "mixed" : "single";
    std::string yaml =
        fmt::format("version: v1\nflags:\n  migStrategy: {}\n", mode_.uses_mig ? strategy : "none");
    std::map<std::string, std::ptrdiff_t> replicas;
    for (const Outcome& outcome : gpu.tenants) {
      const auto sharers = std::ranges::count(gpu.tenants, outcome.instance, &Outcome::instance);
      if (sharers < 2 || mode_.sharing == Sharing::infill) continue;
      std::ptrdiff_t& most =
          replicas[resource(outcome.instance ? gpu.layout[*outcome.instance] : "")];
      most = std::max(most, sharers);
    }
    if (replicas.empty()) return yaml;
    yaml += fmt::format("sharing:\n  {}:\n    resources:\n",
                        mode_.sharing == Sharing::capped_mps ? "mps" : "timeSlicing");
    for (const auto& [name, count] : replicas)
      yaml += fmt::format("      - name: {}\n        replicas: {}\n", name, count);
    return yaml;
  }

  using Variables = std::map<std::string, std::string>;

  [[nodiscard]] Variables mps_variables(const PlannedGpu& gpu, const Outcome& outcome) const {
    const bool is_capped = mode_.sharing == Sharing::capped_mps;
    if (gpu.tenants.size() < 2 || (!is_capped && mode_.sharing != Sharing::mps)) return {};
    const bool yields = !plan_.targets[outcome.tenant] &&
                        std::ranges::any_of(gpu.tenants, [&](const Outcome& other) {
                          return plan_.targets[other.tenant].has_value();
                        });
    Variables variables = {{"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                            std::to_string(mps_percentage(is_capped ? gpu.tenants.size() : 1))},
                           {"CUDA_MPS_CLIENT_PRIORITY", yields ? "1" : "0"}};
    if (const Bytes memory = is_capped ? plan_.scenario.gpu.memory / std::ssize(gpu.tenants) / MiB
                                       : ceil_div(spec_of(outcome).memory, MiB);
        memory > 0) {
      variables["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] = fmt::format("0={}M", memory);
    }
    return variables;
  }

  // A DNS label that no other pod or file has.
  std::string label_for(const std::string& name, const char* kind) {
    std::string stem;
    for (const char letter : lowercase(name).substr(0, 50)) {
      const bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
      if (is_plain || (!stem.empty() && stem.back() != '-')) stem += is_plain ? letter : '-';
    }
    if (stem.ends_with('-')) stem.pop_back();
    if (stem.empty()) stem = "tenant";
    std::string label = stem;
    for (int copy = 2; !labels_.emplace(kind, label).second; ++copy)
      label = fmt::format("{}-{}", stem, copy);
    return label;
  }

  void add_pod(const std::string& name, const std::string& gpu, const std::string& request,
               Variables variables) {
    const bool joins_daemon = mode_.sharing == Sharing::mps && !variables.empty();
    if (joins_daemon) variables["CUDA_MPS_PIPE_DIRECTORY"] = "/tmp/nvidia-mps";
    pods_ += fmt::format(R"(---
apiVersion: v1
kind: Pod
metadata:
  name: "{0}"
  annotations:
    infill/tenant: {1}
spec:
  nodeSelector:
    nvidia.com/device-plugin.config: {2}
  containers:
    - name: "{0}"
      image: YOUR-IMAGE
      resources:
        limits:
          {3}: 1
)",
                         label_for(name, "pod"), in_quotes(name), gpu, request);
    if (!variables.empty()) pods_ += "      env:\n";
    for (const auto& [variable, value] : variables)
      pods_ += fmt::format("        - name: {}\n          value: \"{}\"\n", variable, value);
    if (!joins_daemon) return;
    pods_ += R"(      volumeMounts:
        - name: mps
          mountPath: /tmp/nvidia-mps
  hostIPC: true
  volumes:
    - name: mps
      hostPath:
        path: /tmp/nvidia-mps
)";
  }

  std::string tenant_file(const PlannedGpu& gpu) {
    std::string toml;
    for (const Outcome& outcome : gpu.tenants) {
      const TenantSpec& spec = spec_of(outcome);
      std::string& profile = saved_[spec.profile.get()];
      if (profile.empty()) {
        profile = files.emplace_back("profile-" + label_for(spec.name, "profile") + ".json");
        save_profile(*spec.profile, folder_ / profile);
      }
      toml += fmt::format("{}[[tenant]]\nname = {}\nprofile = \"{}\"\nweight = {}\n",
                          toml.empty() ? "" : "\n", in_quotes(spec.name), profile, spec.weight);
      if (const auto target = plan_.targets[outcome.tenant])
        toml += fmt::format("p99 = \"{:.3f}us\"\n", Micros(*target).count());
      if (spec.memory > 0) toml += fmt::format("memory = \"{}Mi\"\n", ceil_div(spec.memory, MiB));
    }
    return toml;
  }

  void write(const std::string& name, const std::string& text) {
    OutputFile file(folder_ / files.emplace_back(name));
    file.write(text);
    file.commit();
  }

  const Plan& plan_;
  const Mode& mode_;
  fs::path folder_;
  std::set<std::string> profiles_;  // Of MIG, on all the GPUs.
  std::set<std::pair<std::string, std::string>> labels_;
  std::map<const Profile*, std::string> saved_;
  std::string pods_;
  std::string mig_configs_;
};

}  // namespace

void require_empty_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw InputError(folder.string() + ": it is not an empty folder. Choose a new one");
  }
}

std::vector<std::string> export_plan(const Plan& plan, const Mode& mode, const Placement& placement,
                                     const fs::path& folder) {
  return Exporter(plan, mode, placement, folder).files;
}

}  // namespace infill
