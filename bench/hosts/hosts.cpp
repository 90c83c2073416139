#include "bench/hosts/hosts.hpp"

#include <sys/socket.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/output/temporary_folder.hpp"
#include "base/process/subprocess.hpp"
#include "base/text.hpp"
#include "bench/hosts/channel.hpp"
#include "bench/platform/polled_executor.hpp"
#include "profiler/profile/profile_ops.hpp"

namespace infill {

// A `Host` is one child process and the channel to it. The constructor returns once the process has
// loaded its workloads. "Other frameworks" in docs/benchmarks.md gives the protocol.
class Host {
 public:
  using Message = nlohmann::json;

  Host(const CardOptions& options, std::span<const TenantSpec> tenants, GreenLanes lanes,
       const std::filesystem::path& profiles)
      : Host(options.host, socket_pair()) {
    Message list;
    for (const TenantSpec& tenant : tenants) {
      list.push_back({{"name", tenant.name},
                      {"workload", tenant.workload},
                      {"captured", tenant.launch_mode() == LaunchMode::graph}});
      if (tenant.has_host_workload() && !profiles.empty())
        list.back()["record_as"] = (profiles / tenant.profile_file()).string();
    }
    send({{"load", list}, {"gpu", options.ordinal}, {"lanes", to_string(lanes)}});
    guarded([&] {
      const Message reply = receive("source");
      source = reply.at("source") == "measured" ? "measured" : "test-driver";
      for (std::size_t i = 0; i < tenants.size(); ++i) {
        times_alone.push_back(
            std::max(Duration(1), Duration(reply.at("alone_ns").at(i).get<std::int64_t>())));
      }
    });
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { channel_.close(); }

  void send(const Message& message) {
    guarded([&] { channel_.send(message); });
  }

  /// Waits for the next message that has `key`, and skips any others.
  Message receive(const char* key) {
    while (true) {
      if (Message message = checked(channel_.receive()); message.contains(key)) return message;
    }
  }

  template <class Visit>
  void poll(Visit visit) {
    guarded([&] {
      while (const std::optional<Message> message = channel_.poll()) visit(checked(*message));
    });
  }

  // Calls `action`, and turns a closed channel or a malformed message into an error that names the
  // host.
  template <class Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const ClosedError&) {
      throw Error(fmt::format("the host `{}` ended unasked. See what it printed above", name_));
    } catch (const Message::exception& error) {
      throw Error(fmt::format("the host `{}` broke the protocol: {}", name_, error.what()));
    }
  }

  std::string source;
  std::vector<Duration> times_alone;
  std::set<std::string> warnings;

 private:
  using Sockets = std::array<int, 2>;

  Host(const std::vector<std::string>& command, Sockets sockets)
      : name_(fmt::to_string(fmt::join(command, " "))), channel_(sockets[0]) {
    const Channel theirs(sockets[1]);
    process_.emplace(command, sockets[1]);
  }

  static Sockets socket_pair() {
    Sockets sockets{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
      throw Error("socketpair: " + system_message(errno));
    }
    return sockets;
  }

  // Throws the error that a message reports, if any, and collects its warnings.
  Message checked(Message message) {
    if (message.contains("input_error"))
      throw InputError(message["input_error"].get<std::string>());
    if (message.contains("error")) throw Error(message["error"].get<std::string>());
    if (message.contains("warnings"))
      warnings.merge(message["warnings"].get<std::set<std::string>>());
    return message;
  }

  std::string name_;
  Channel channel_;
  std::optional<ChildProcess> process_;
};

namespace {

// Forwards requests to one or more hosts, and collects their completions.
class HostedExecutor final : public PolledExecutor {
 public:
  /// Opens a run on `host`, and appends its tenants to the participants.
  void add(Host& host, std::string_view policy, const Host::Message& tenants) {
    host.send({{"open", policy}, {"tenants", tenants}});
    host.guarded([&] { host.receive("opened"); });
    hosts_.emplace_back(&host, tenants_.size());
    for (std::size_t i = 0; i < tenants.size(); ++i) tenants_.push_back({&host, i});
  }

  void submit(std::size_t participant, std::size_t /*request*/) override {
    tenants_[participant].host->send({{"submit", tenants_[participant].index}});
    ++tenants_[participant].unfinished;
  }

  [[nodiscard]] Duration held(std::size_t participant) const override {
    return tenants_[participant].held;
  }

  void close() override {
    for (const auto& hosted : hosts_) hosted.first->send({{"close", true}});
    for (Host* host = nullptr; HostedTenant & tenant : tenants_) {
      tenant.host->guarded([&] {
        if (std::exchange(host, tenant.host) != tenant.host)
          held_ = host->receive("held_ns").at("held_ns");
        tenant.held = Duration(held_.at(tenant.index).get<std::int64_t>());
      });
    }
  }

 private:
  struct HostedTenant {
    Host* host = nullptr;
    std::size_t index = 0;
    std::int64_t unfinished = 0;
    Duration held{};
  };

  void poll(std::vector<End>& ended) override {
    for (const auto& hosted : hosts_) {
      hosted.first->poll([&](const Host::Message& message) {
        const auto time = [&](const char* key) {
          return since_start(Clock::time_point(Duration(message.at(key).get<std::int64_t>())));
        };
        const std::size_t participant = hosted.second + message.at("end").get<std::size_t>();
        if (participant >= tenants_.size() || tenants_[participant].unfinished-- == 0) {
          throw Error("a host ended a request that it was not given");
        }
        ended.push_back({participant, time("started_ns"), time("finished_ns")});
      });
    }
  }

  // Each host, with the index of its first participant.
  std::vector<std::pair<Host*, std::size_t>> hosts_;
  std::vector<HostedTenant> tenants_;
  Host::Message held_;
};

class HostPlatform final : public Platform {
 public:
  HostPlatform(Scenario& scenario, const CardOptions& options)
      : gpu_(scenario.gpu), hosts_(scenario, options) {
    const TemporaryFolder folder;
    hosts_.start_recording(folder / "");
    std::map<std::string, std::shared_ptr<const Profile>> recorded;
    for (TenantSpec& tenant : scenario.tenants) {
      if (!tenant.has_host_workload()) continue;
      const auto [entry, is_new] = recorded.try_emplace(tenant.workload, tenant.profile);
      if (const auto path = folder / tenant.profile_file(); is_new && exists(path)) {
        entry->second = load_recorded(path);
      } else if (is_new) {
        scenario.warn(Warning::Code::profile,
                      tenant.workload +
                          ": its kernels were not recorded, so it counts as wasting "
                          "nothing, and there is no prediction");
      }
      tenant.profile = entry->second;
    }
  }

  [[nodiscard]] std::string_view source() const override { return hosts_.source(); }
  [[nodiscard]] std::vector<std::string> assumptions() const override {
    return {"predicted scaling curves, for the reclaimed share only",
            "requests reach their host over a socket, and that counts in their latency"};
  }
  [[nodiscard]] std::set<std::string> warnings() const override { return hosts_.warnings(); }
  [[nodiscard]] Hardware hardware() const override { return ModelDevice(gpu_).hardware(); }
  [[nodiscard]] bool is_concurrent() const override { return false; }
  [[nodiscard]] Duration time_alone(std::size_t tenant, std::size_t /*request*/) const override {
    return hosts_.time_alone(tenant);
  }
  [[nodiscard]] std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const override {
    return hosts_.open(policy, participants);
  }

 private:
  [[nodiscard]] std::shared_ptr<const Profile> load_recorded(
      const std::filesystem::path& path) const {
    Profile profile = retarget(load_profile(path), gpu_);
    if (profile.requests.empty()) throw Error("a host saved a profile that has no request");
    profile.requests.resize(1);  // A host runs one kind of request for each tenant.
    if (hosts_.source() != to_string(Source::measured)) profile.source = Source::estimated;
    return std::make_shared<Profile>(std::move(profile));
  }

  GpuSpec gpu_;
  mutable Hosts hosts_;
};

}  // namespace

Hosts::Hosts(const Scenario& scenario, CardOptions options)
    : scenario_(scenario), options_(std::move(options)) {}
Hosts::~Hosts() = default;

Host& Hosts::host_of(std::optional<std::size_t> tenant, const std::filesystem::path& profiles) {
  std::unique_ptr<Host>& host = hosts_[tenant];
  const std::span<const TenantSpec> all = scenario_.tenants;
  if (!host) {
    host = std::make_unique<Host>(options_, tenant ? all.subspan(*tenant, 1) : all, scenario_.lanes,
                                  profiles);
  }
  return *host;
}

// A target such as "1.2x" differs a little between seeds, and the host keeps the first.
Host& Hosts::gated_host_of(const Participant& who) {
  std::unique_ptr<Host>& host = gated_hosts_[who.tenant];
  if (host) return *host;
  const TenantSpec& spec = scenario_.tenants[who.tenant];
  CardOptions options = options_;
  options.host.insert(
      options.host.begin(),
      {std::filesystem::read_symlink("/proc/self/exe"), "run", "--name=" + printable(spec.name, 60),
       who.target ? fmt::format("--p99={}ns", who.target->count())
                  : fmt::format("--weight={}", spec.weight),
       "--"});
  host = std::make_unique<Host>(options, std::span(&spec, 1), scenario_.lanes,
                                std::filesystem::path());
  return *host;
}

void Hosts::start_recording(const std::filesystem::path& folder) { host_of({}, folder); }

std::set<std::string> Hosts::warnings() const {
  std::set<std::string> all;
  for (const auto& [tenant, host] : hosts_) {
    if (host) all.insert(host->warnings.begin(), host->warnings.end());
  }
  for (const auto& [tenant, host] : gated_hosts_) {
    if (host) all.insert(host->warnings.begin(), host->warnings.end());
  }
  return all;
}

std::string_view Hosts::source() { return host_of({}).source; }
Duration Hosts::time_alone(std::size_t tenant) { return host_of({}).times_alone[tenant]; }

std::unique_ptr<Executor> Hosts::open(std::string_view policy,
                                      std::span<const Participant> participants) {
  const auto entry = [&](const Participant& who, std::size_t index) -> Host::Message {
    return {{"index", index},
            {"p99_ns", who.target ? Host::Message(who.target->count()) : Host::Message()},
            {"weight", scenario_.tenants[who.tenant].weight}};
  };
  auto executor = std::make_unique<HostedExecutor>();
  Host::Message together;
  for (const Participant& who : participants) {
    if (takes_turns(policy)) {
      executor->add(policy == under_run ? gated_host_of(who) : host_of(who.tenant), direct,
                    Host::Message::array({entry(who, 0)}));
    } else {
      together.push_back(entry(who, who.tenant));
    }
  }
  if (!together.empty()) executor->add(host_of({}), policy, together);
  return executor;
}

std::unique_ptr<Platform> make_host_platform(Scenario& scenario, const CardOptions& options) {
  return std::make_unique<HostPlatform>(scenario, options);
}

}  // namespace infill
