// Measures what `infill run` costs the host, on the test driver. Each client is a copy of this
// program, started under `infill run` with `--as ROLE`, and it replies on standard output.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <fstream>
#include <thread>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "base/output/temporary_folder.hpp"
#include "base/process/shared_library.hpp"
#include "node/protocol/system.hpp"
#include "node/run/requests.hpp"
#include "test/driver/test_driver.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;
using node::now;
using Words = std::vector<std::string>;
using LaunchKernel = decltype(&cuLaunchKernel);

constexpr int many_clients = 256;

void say(double value) { std::ignore = ::write(STDOUT_FILENO, &value, sizeof value); }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Starts the driver, and returns a kernel that takes `time`.
CUfunction start_cuda(Duration time = {}) {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  return test_driver::define_kernel({.name = "work", .duration = time});
}

// Says the nanoseconds of a launch without the proxy, and then what the proxy adds. The launches
// come in runs of `count`, with `rest` between two runs.
void time_launches(int count, Duration rest) {
  CUfunction kernel = start_cuda();
  test_driver::set_instant(true);
  void* const real = dlopen("libinfill-real-cuda.so", RTLD_NOW | RTLD_NOLOAD);
  const auto time_of = [&](LaunchKernel launch) {
    std::this_thread::sleep_for(rest);
    const Duration start = now();
    for (int i = 0; i < count; ++i) launch(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
    return static_cast<double>((now() - start).count()) / count;
  };
  std::vector<double> direct;
  std::vector<double> added;
  for (int run = 0; run < 200; ++run) {
    direct.push_back(time_of(find_function<LaunchKernel>(real, "cuLaunchKernel")));
    added.push_back(time_of(cuLaunchKernel) - direct.back());
  }
  say(median(direct));
  say(median(added));
}

// Launches one kernel after another, and says the time whenever SIGUSR1 has come since the last.
void report_next_launch() {
  static volatile std::sig_atomic_t is_asked = 0;
  std::ignore = std::signal(SIGUSR1, [](int /*signal*/) { is_asked = 1; });
  CUfunction kernel = start_cuda(100us);
  for (say(0); true; cuCtxSynchronize()) {
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
    if (std::exchange(is_asked, 0) != 0) say(Seconds(now()).count());
  }
}

void play(std::string_view role) {
  if (role == "launcher") return time_launches(2000, {});
  if (role == "rare-launcher") return time_launches(1, 2ms);
  if (role == "worker") return report_next_launch();
  for (int i = 1; role == "parent" && i < many_clients && ::fork() != 0;) ++i;
  CUfunction kernel = start_cuda(1h);
  if (role == "hog") cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
  say(0);
  ::pause();
}

// A `Child` is a run of `infill` in a process group of its own, which is killed with it.
class Child {
 public:
  explicit Child(Words arguments) {
    arguments.insert(arguments.begin(), self().parent_path() / "infill");
    std::vector<char*> pointers;
    for (std::string& word : arguments) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    std::array<int, 2> ends{};
    std::ignore = ::pipe2(ends.data(), O_CLOEXEC);
    output_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    pid_ = ::fork();
    if (pid_ != 0) return;
    ::setpgid(0, 0);
    ::dup2(ends[1], STDOUT_FILENO);
    if (arguments[1] == "daemon") ::dup2(ends[1], STDERR_FILENO);
    ::execv(pointers[0], pointers.data());
    ::_exit(1);
  }
  Child(const char* role, Words options) : Child(under_run(role, std::move(options))) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] pid_t pid() const noexcept { return pid_; }

  /// Waits for the next thing that it says.
  double reply() const {  // NOLINT(modernize-use-nodiscard)
    double value = 0;
    if (::read(output_.get(), &value, sizeof value) != sizeof value)
      throw Error("a child has ended");
    return value;
  }

  static std::filesystem::path self() { return std::filesystem::read_symlink("/proc/self/exe"); }

 private:
  static Words under_run(const char* role, Words options) {
    options.insert(options.begin(), "run");
    options.insert(options.end(), {"--", self(), "--as", role});
    return options;
  }

  pid_t pid_ = 0;
  Descriptor output_;
};

// A `Node` is a daemon on a socket of its own, which every later child uses.
struct Node {
  Node() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    ::setenv(node::socket_variable, (folder / "socket").c_str(), 1);
    daemon.emplace(Words{"daemon"}).reply();
  }
  [[nodiscard]] std::size_t clients() const {
    std::size_t count = 0;
    const Json status = node::ask_status(folder / "socket");
    for (const Json& tenant : status.at("tenants"))
      count += tenant.at("uuid").is_null() ? 0 : tenant.at("pids").size();
    return count;
  }

  TemporaryFolder folder;
  std::optional<Child> daemon;
};

Words target_options() { return {"--p99", "1ms"}; }

void launch(benchmark::State& state, const char* role, const Words& options, int idle_targets) {
  const Node machine;
  std::deque<Child> neighbours;
  for (int i = 0; i < idle_targets; ++i) neighbours.emplace_back("idler", target_options()).reply();
  while (state.KeepRunning()) {
    const Child client(role, options);
    state.counters["direct_ns"] = client.reply();
    state.counters["added_ns"] = client.reply();
  }
}

// Starts 256 clients, as children of one program or as programs of their own. Every 16th program
// has a target.
void start_many(std::deque<Child>& clients, bool is_one_program) {
  if (is_one_program) clients.emplace_back("parent", Words());
  for (int i = 0; i < many_clients && !is_one_program; ++i)
    clients.emplace_back("idler", i % 16 == 0 ? target_options() : Words());
  for (std::size_t i = 0; i < many_clients; ++i) clients[i % clients.size()].reply();
}

void join(benchmark::State& state, bool is_one_program) {
  const Node machine;
  std::deque<Child> clients;
  while (state.KeepRunning()) {
    start_many(clients, is_one_program);
    while (machine.clients() < many_clients) std::this_thread::sleep_for(1ms);
  }
}

void idle_daemon(benchmark::State& state, bool has_clients) {
  constexpr Seconds span = 10s;
  const Node machine;
  std::deque<Child> clients;
  if (has_clients) start_many(clients, false);
  std::this_thread::sleep_for(1s);
  const pid_t pid = machine.daemon ? machine.daemon->pid() : 0;
  clockid_t clock = 0;
  ::clock_getcpuclockid(pid, &clock);
  const auto cpu_seconds = [&] {
    timespec time{};
    ::clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
  };
  const double before = cpu_seconds();
  while (state.KeepRunning()) std::this_thread::sleep_for(span);
  state.counters["percent_of_a_core"] = 100 * (cpu_seconds() - before) / span.count();
  double pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> pages >> pages;
  state.counters["resident_MB"] = pages * static_cast<double>(::sysconf(_SC_PAGESIZE)) / 1e6;
}

// Signals a program with a target while it holds batch work, and times how long that stays held.
void stall_after(benchmark::State& state, int signal) {
  const Node machine;
  const Child worker("worker", {});
  worker.reply();
  double longest = 0;
  while (state.KeepRunning()) {
    const Child hog("hog", target_options());
    hog.reply();
    std::this_thread::sleep_for(20ms);
    const Seconds start = now();
    ::kill(hog.pid(), signal);
    ::kill(worker.pid(), SIGUSR1);
    longest = std::max(longest, worker.reply() - start.count());
  }
  state.counters["longest_stall_ms"] = 1000 * longest;
}

void once(benchmark::internal::Benchmark* run) {
  run->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(launch, with_target, "launcher", target_options(), 0)->Apply(once);
BENCHMARK_CAPTURE(launch, with_target_after_a_rest, "rare-launcher", target_options(), 0)
    ->Apply(once);
BENCHMARK_CAPTURE(launch, batch_alone, "launcher", {}, 0)->Apply(once);
BENCHMARK_CAPTURE(launch, batch_beside_a_target, "launcher", {}, 1)->Apply(once);
BENCHMARK_CAPTURE(launch, batch_beside_32_targets, "launcher", {}, 32)->Apply(once);
BENCHMARK_CAPTURE(join, 256_children, true)->Apply(once);
BENCHMARK_CAPTURE(join, 256_runs, false)->Apply(once);
BENCHMARK_CAPTURE(idle_daemon, alone, false)->Apply(once);
BENCHMARK_CAPTURE(idle_daemon, with_256_clients, true)->Apply(once);
BENCHMARK_CAPTURE(stall_after, SIGSTOP, SIGSTOP)->Iterations(20)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(stall_after, SIGKILL, SIGKILL)->Iterations(20)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace infill

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc == 3 && argv[1] == std::string_view("--as")) {
    infill::play(argv[2]);
    return 0;
  }
  const auto driver = infill::Child::self().parent_path().parent_path() / "test-driver";
  ::setenv("LD_LIBRARY_PATH", driver.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
