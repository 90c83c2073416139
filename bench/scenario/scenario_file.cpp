#include "bench/scenario/scenario_file.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "base/embedded_file.hpp"
#include "base/input/toml_keys.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/scenario/timeline.hpp"
#include "bench/traffic/traffic_file.hpp"
#include "packer/policy.hpp"
#include "profiler/profile/profile_ops.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

constexpr auto launch_modes = std::to_array<Choice<LaunchMode>>({{"graph", LaunchMode::graph},
                                                                 {"recorded", LaunchMode::recorded},
                                                                 {"kernels", LaunchMode::kernels}});
constexpr auto patterns =
    std::to_array<Choice<Arrivals::Pattern>>({{"poisson", Arrivals::Pattern::poisson},
                                              {"uniform", Arrivals::Pattern::uniform},
                                              {"bursty", Arrivals::Pattern::bursty}});

constexpr auto meanings = std::to_array<Choice<ArrivalsAre>>(
    {{"gaps", ArrivalsAre::gaps}, {"times", ArrivalsAre::times}, {"rates", ArrivalsAre::rates}});
constexpr auto units =
    std::to_array<Choice<double>>({{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}});

// A file of traffic that is still to be read, and the names of the tenants that replay it.
struct WantedFile {
  TrafficFile file;
  std::string line;
  std::set<std::string> tenants{};
};

// Sets the tenant's arrivals. If they are recorded, returns the file that is still to be read. The
// rate is then 0 unless the scenario gives one.
std::optional<TrafficFile> parse_arrivals(const Keys& keys, const fs::path& folder,
                                          TenantSpec& tenant) {
  const std::optional<double> rate = keys.number("rate", 1e-6, 1e7);
  if (rate) tenant.arrivals = {.rate = *rate};
  std::optional<TrafficFile> file;
  keys.text("arrivals", "poisson", [&](const std::string& text) {
    std::error_code ignored;
    const bool is_file =
        std::ranges::count(patterns, text, &Choice<Arrivals::Pattern>::name) == 0 &&
        (text.find_first_of("./") != std::string::npos ||
         fs::is_regular_file(folder / text, ignored));
    if (is_file) file = {folder / text};
    const auto pattern = is_file ? Arrivals::Pattern::recorded
                                 : find_named(std::span(patterns), "pattern or file", text).value;
    if (!rate && !is_file) throw InputError("needs a rate. Add one, like `rate = 100`");
    tenant.arrivals = {.rate = rate.value_or(0), .pattern = pattern};
  });
  const auto the_file = [&]() -> TrafficFile& {
    if (!file) throw InputError("describes a file. Add one, like `arrivals = \"requests.csv\"`");
    return *file;
  };
  keys.text("arrivals_are", "times", [&](const std::string& text) {
    the_file().are = find_named(std::span(meanings), "meaning", text).value;
  });
  keys.text("arrivals_unit", "ms", [&](const std::string& text) {
    the_file().unit = find_named(std::span(units), "unit", text).value;
  });
  return file;
}

// Reads the files on all cores, since each may hold millions of requests.
void read_files(const std::vector<WantedFile>& wanted, Scenario& scenario) {
  const auto traffic =
      parallel_map(wanted.size(), std::min<std::size_t>(4, core_count()), [&](std::size_t i) {
        return with_context(wanted[i].line + ": arrivals", [&] {
          return std::make_shared<const Traffic>(read_traffic(wanted[i].file));
        });
      });
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    scenario.named_files.push_back(wanted[i].file.path);
    for (TenantSpec& tenant : scenario.tenants) {
      if (!tenant.arrivals || !wanted[i].tenants.contains(tenant.name)) continue;
      tenant.arrivals->traffic = traffic[i];
      if (tenant.arrivals->rate == 0) {
        tenant.arrivals->rate = traffic[i]->mean_rate();
      } else if (traffic[i]->is_stretched && wanted.size() > 1) {
        scenario.warn(Warning::Code::traffic,
                      fmt::format("`rate` stretches the gaps of {}, which moves its peaks against "
                                  "the other files'. A file of times keeps them in place",
                                  printable(tenant.name, 40)));
      }
    }
  }
  align_traffic(scenario.tenants);
}

// Reads the keys that only `plan` and its export use.
void parse_deployment(const Keys& keys, TenantSpec& tenant) {
  tenant.gpus = static_cast<int>(keys.number<std::int64_t>("gpus", 1, max_job_gpus).value_or(0));
  tenant.min_replicas =
      static_cast<int>(keys.number<std::int64_t>("min_replicas", 1, max_tenants).value_or(1));
  keys.text("image", "registry.example/chat:1.4", [&](const std::string& text) {
    if (text.empty() || !std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }))
      throw InputError("must be an image's name, like \"registry.example/chat:1.4\"");
    tenant.image = text;
  });
  keys.text("load", "tenants:add_chat", [&](const std::string& text) {
    if (std::ranges::count(text, ':') != 1) throw InputError("must be like \"module:function\"");
    tenant.load = text;
  });
  tenant.command = keys.texts("command", R"(["python", "serve.py"])");
}

std::vector<std::string> parse_policies(const std::string& list) {
  std::vector<std::string> policies;
  std::istringstream names(list);
  for (std::string name; std::getline(names, name, ',');) {
    name = std::string(trimmed(name));
    std::ignore = make_policy(name);
    if (std::ranges::count(policies, name) == 0) policies.push_back(name);
  }
  if (policies.empty()) throw InputError("it names no policy. Give a list like \"streams,infill\"");
  return policies;
}

void add_tenants(const toml::table& table, const fs::path& folder, Scenario& scenario,
                 std::vector<WantedFile>& wanted) {
  const Keys keys(table, {"name", "workload", "range", "launch", "rate", "arrivals", "arrivals_are",
                          "arrivals_unit", "p99", "weight", "memory", "copies", "mixes_only",
                          "gpus", "min_replicas", "image", "command", "load"});
  TenantSpec tenant;
  keys.text("workload", "bert.json.gz", [&](const std::string& text) {
    if (text.empty()) return;
    const bool is_file = !text.starts_with(builtin_prefix) && !text.starts_with(host_prefix);
    tenant.workload = is_file ? (folder / text).string() : text;
  });
  keys.text("name", "bert", [&](const std::string& text) { tenant.name = text; });
  for (const auto& [key, value] : {std::pair("name", tenant.name), {"workload", tenant.workload}}) {
    if (value.empty()) {
      throw InputError(
          fmt::format("{}: the tenant has no {}. Add `{} = \"...\"`", line_of(table), key, key));
    }
  }
  keys.text("range", "request", [&](const std::string& text) { tenant.range = text; });
  keys.text("launch", "graph", [&](const std::string& text) {
    tenant.launch = find_named(std::span(launch_modes), "mode", text).value;
  });
  keys.text("p99", "2ms", [&](const std::string& text) {
    if (const auto multiple = parse_multiple(text)) {
      tenant.p99 = TimesAlone{*multiple};
    } else {
      tenant.p99 = parse_duration(text);
    }
  });
  keys.text("memory", "4Gi", [&](const std::string& text) { tenant.memory = parse_memory(text); });
  const std::optional<TrafficFile> file = parse_arrivals(keys, folder, tenant);
  if (file && std::ranges::count(wanted, *file, &WantedFile::file) == 0)
    wanted.push_back({*file, line_of(*table.get("arrivals"))});
  tenant.weight = keys.number("weight", 1e-6, 1e6).value_or(1);
  parse_deployment(keys, tenant);
  if (keys.flag("mixes_only")) tenant.role = TenantSpec::Role::mixes_only;

  const std::int64_t copies = keys.number<std::int64_t>("copies", 1, max_tenants).value_or(1);
  for (std::int64_t copy = 1; copy <= copies; ++copy) {
    const std::string name = copies == 1 ? tenant.name : fmt::format("{}-{}", tenant.name, copy);
    if (std::ranges::count(scenario.tenants, name, &TenantSpec::name) > 0) {
      throw InputError(fmt::format("{}: two tenants are named \"{}\". Rename one", line_of(table),
                                   printable(name)));
    }
    if (scenario.tenants.size() == max_tenants) {
      throw InputError(fmt::format("{}: there are more than {} tenants. Use fewer", line_of(table),
                                   max_tenants));
    }
    scenario.tenants.emplace_back(tenant).name = name;
    if (file) std::ranges::find(wanted, *file, &WantedFile::file)->tenants.insert(name);
  }
}

}  // namespace

Scenario parse_scenario(std::string_view text, const fs::path& folder) {
  const toml::table document = parse_toml(text);
  const Keys keys(document,
                  {"device", "duration", "seed", "sweep", "pairs", "mixes", "compare", "tenant"});
  Scenario scenario{.origin = {}, .duration = std::chrono::seconds(1)};
  keys.text("device", "h100", [&](const std::string& name) {
    const DeviceFile device = find_device(name, folder);
    scenario.named_files.push_back(folder / name);
    scenario.gpu = device.gpu;
    scenario.calibration = device.calibration;
  });
  scenario.sweep = keys.flag("sweep");
  scenario.pairs = keys.flag("pairs");
  scenario.mix_count =
      static_cast<std::size_t>(keys.number<std::int64_t>("mixes", 0, max_mixes).value_or(0));
  keys.text("compare", "streams,infill",
            [&](const std::string& list) { scenario.compared = parse_policies(list); });
  keys.text("duration", "1s", [&](const std::string& time) {
    scenario.duration = parse_duration(time);
    scenario.is_duration_given = true;
  });
  scenario.seed = static_cast<std::uint64_t>(
      keys.number<std::int64_t>("seed", 0, std::numeric_limits<std::int64_t>::max()).value_or(1));

  const toml::array* const tenants = document["tenant"].as_array();
  if (tenants == nullptr || !tenants->is_array_of_tables()) {
    throw InputError(
        "it has no tenants. Give each a [[tenant]] table, with double brackets, a name and a "
        "workload");
  }
  std::vector<WantedFile> wanted;
  for (const toml::node& tenant : *tenants)
    add_tenants(*tenant.as_table(), folder, scenario, wanted);
  read_files(wanted, scenario);
  const auto extras = std::ranges::stable_partition(scenario.tenants, [](const TenantSpec& tenant) {
    return tenant.role == TenantSpec::Role::member;
  });
  scenario.extras.assign(extras.begin(), extras.end());
  scenario.tenants.erase(extras.begin(), extras.end());
  if (scenario.tenants.empty())
    throw InputError("every tenant is `mixes_only`. At least one must not be");
  return scenario;
}

}  // namespace infill
