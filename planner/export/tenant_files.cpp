#include <fmt/format.h>

#include "base/text.hpp"
#include "planner/export/parts.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/profile/profile_file.hpp"

namespace infill {
namespace {

// `kubectl apply` keeps a copy of each object in an annotation, and those hold only 256 KiB.
constexpr std::size_t largest_profile = 200'000;

// A JSON string without control characters is a TOML string too.
std::string toml_text(const std::string& text) {
  return compact_json(printable(text, text.size() + 3));
}

// A `Writer` builds the files of the GPUs that run infill.
class Writer {
 public:
  explicit Writer(const Cluster& cluster) : cluster_(cluster) {}

  void add_gpu(std::size_t index) {
    const Cluster::Gpu& gpu = cluster_.gpus[index];
    const std::string name = "tenants-" + gpu.name;
    Json sources = Json::array({{{"configMap", {{"name", name}}}}});
    std::string tenants;
    layout_ += fmt::format("\n[[gpu]]\nname = \"{}\"\n", gpu.name);
    for (const Outcome& outcome : gpu.planned->tenants) {
      const TenantSpec& spec = cluster_.spec_of(outcome);
      const std::string& label = cluster_.labels[outcome.replica.tenant];
      std::string keys = keys_of(outcome);
      if (const std::string profile = profile_of(spec, label); !profile.empty()) {
        const std::string path = "profiles/" + profile + ".json";
        keys += fmt::format("profile = \"{}\"\n", path);
        const Json item = {{"key", "profile.json"}, {"path", path}};
        const Json source = {
            {"configMap", {{"name", "profile-" + profile}, {"items", Json::array({item})}}}};
        if (std::ranges::count(sources, source) == 0) sources.push_back(source);
      }
      tenants +=
          fmt::format("{}[[tenant]]\nname = {}\n{}", tenants.empty() ? "" : "\n",
                      toml_text(printable(spec.name, 256) == spec.name ? spec.name : label), keys);
      std::string function = "tenants:add_" + label;
      std::ranges::replace(function, '-', '_');
      layout_ += fmt::format("\n[[gpu.tenant]]\nname = \"{}\"\nload = {}\n{}",
                             suits_ray(spec.name) ? spec.name : label,
                             toml_text(spec.load.empty() ? function : spec.load), keys);
    }
    result_.files.push_back({name + ".toml", OutputKind::any, tenants});
    result_.config_maps.push_back(config_map(name, {{"tenants.toml", tenants}}));
    result_.volumes[index] = {{"name", "tenants"}, {"projected", {{"sources", sources}}}};
  }

  TenantFiles finish() && {
    if (!layout_.empty()) {
      result_.files.push_back(
          {"ray-layout.toml", OutputKind::any,
           "# A layout for infill.ray. Each `load` names the function that adds its tenant.\n" +
               layout_});
    }
    return std::move(result_);
  }

 private:
  // Ray's names go into URLs. A name that is another tenant's label would clash with it.
  [[nodiscard]] bool suits_ray(const std::string& name) const {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return is_plain(static_cast<unsigned char>(name[0])) &&
           std::ranges::count(cluster_.labels, name) == 0 && std::ranges::all_of(name, [&](char c) {
             return is_plain(static_cast<unsigned char>(c)) || c == '-' || c == '.';
           });
  }

  // The scheduler spends all of a target, so it is given the one that it had in the trials.
  [[nodiscard]] std::string keys_of(const Outcome& outcome) const {
    const TenantSpec& spec = cluster_.spec_of(outcome);
    std::string keys = fmt::format("weight = {}\n", spec.weight);
    if (outcome.bound) keys += fmt::format("p99 = \"{:.3f}us\"\n", Micros(*outcome.bound).count());
    if (spec.memory > 0) keys += fmt::format("memory = \"{}Mi\"\n", ceil_div(spec.memory, MiB));
    return keys;
  }

  // Saves the tenant's profile, once for all that have it, and returns its name. Returns an empty
  // name for a profile that is too large: the scheduler then learns it from the warm-up.
  std::string profile_of(const TenantSpec& spec, const std::string& label) {
    const auto [saved, is_new] = profiles_.try_emplace(spec.profile.get());
    if (!is_new) return saved->second;
    const std::string text = serialize_profile(*spec.profile);
    if (text.size() > largest_profile) return {};
    result_.files.push_back({"profiles/" + label + ".json", OutputKind::any, text});
    result_.config_maps.push_back(config_map("profile-" + label, {{"profile.json", text}}));
    return saved->second = label;
  }

  const Cluster& cluster_;
  TenantFiles result_;
  std::string layout_;
  std::map<const Profile*, std::string> profiles_;
};

}  // namespace

TenantFiles tenant_files(const Cluster& cluster) {
  Writer writer(cluster);
  for (std::size_t i = 0; i < cluster.gpus.size(); ++i) {
    if (cluster.runs_infill(cluster.gpus[i])) writer.add_gpu(i);
  }
  return std::move(writer).finish();
}

}  // namespace infill
