#include "base/process/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace infill {
namespace {

std::atomic<pid_t> awaited_child{0};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns the process's exit code, or nullopt if it is still running after `limit`.
std::optional<int> wait_for(pid_t pid, std::optional<Duration> limit) {
  const auto start = std::chrono::steady_clock::now();
  while (!limit || std::chrono::steady_clock::now() - start < *limit) {
    int status = 0;
    const pid_t ended = ::waitpid(pid, &status, limit ? WNOHANG : 0);
    if (ended == pid) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (ended < 0 && errno != EINTR) throw Error("waitpid: " + system_message(errno));
    if (ended == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return std::nullopt;
}

std::optional<int> wait_or_kill(pid_t pid, std::optional<Duration> limit) {
  const std::optional<int> code = wait_for(pid, limit);
  if (!code) {
    ::kill(pid, SIGKILL);
    // The wait is limited, because a process that is stuck in a driver survives even SIGKILL.
    std::ignore = wait_for(pid, std::chrono::seconds(2));
  }
  return code;
}

std::vector<std::string> variables_of(const Environment& environment) {
  std::vector<std::string> variables;
  variables.reserve(environment.size());
  for (const auto& [name, value] : environment)
    variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

InputError cannot_run(const std::string& program, int error) {
  return InputError(fmt::format("{}: cannot be run: {}. Check its name and permissions",
                                printable(program), system_message(error)));
}

template <class Redirect>
pid_t spawn(std::vector<std::string> command, const Environment& environment, Redirect redirect) {
  std::vector<std::string> variables = variables_of(environment);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  redirect(&actions);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, command.at(0).c_str(), &actions, nullptr,
                                   pointers_to(command).data(), pointers_to(variables).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw cannot_run(command.front(), error);
  return pid;
}

}  // namespace

void become(std::vector<std::string> command, const Environment& environment) {
  std::vector<std::string> variables = variables_of(environment);
  ::execvpe(command.at(0).c_str(), pointers_to(command).data(), pointers_to(variables).data());
  throw cannot_run(command.front(), errno);
}

void start_detached(std::vector<std::string> command, const Environment& environment,
                    const std::vector<int>& passed) {
  std::vector<std::string> variables = variables_of(environment);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> settings = pointers_to(variables);
  const int end = STDERR_FILENO + 1 + static_cast<int>(passed.size());
  const int beyond = std::max(end, passed.empty() ? 0 : std::ranges::max(passed) + 1);
  const auto most_files = static_cast<int>(::sysconf(_SC_OPEN_MAX));
  const pid_t middle = ::fork();
  if (middle < 0) throw Error("fork: " + system_message(errno));
  if (middle > 0) return static_cast<void>(::waitpid(middle, nullptr, 0));
  // The other threads are gone, and may have held locks, so only system calls follow. The middle
  // process ends at once, which makes the last one an orphan.
  if (::setsid() < 0 || ::fork() != 0 || ::chdir("/") != 0) ::_exit(0);
  // The descriptors are first moved out of the way, since one may have another's new number.
  for (int i = 0; const int descriptor : passed) ::dup2(descriptor, beyond + i++);
  const int null = ::open("/dev/null", O_RDWR);
  if (null < 0) ::_exit(1);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null, standard);
  for (int number = STDERR_FILENO + 1, i = 0; number < end; ++number) ::dup2(beyond + i++, number);
  if (::close_range(static_cast<unsigned>(end), ~0U, 0) != 0) {  // Linux has it from 5.9 on.
    for (int number = end; number < most_files; ++number) ::close(number);
  }
  ::execve(arguments.front(), arguments.data(), settings.data());
  ::_exit(1);
}

void signal_subprocess(int signal) noexcept {
  if (const pid_t pid = awaited_child; pid > 0) ::kill(pid, signal);
}

bool is_on_path(const std::string& program) {
  std::istringstream folders(current_environment()["PATH"]);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto equals = variable.find('=');
    environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return environment;
}

int run_subprocess(const std::vector<std::string>& command, const Environment& environment,
                   const std::string& output, std::optional<Duration> limit) {
  awaited_child = spawn(command, environment, [&](posix_spawn_file_actions_t* actions) {
    if (output.empty()) return;
    ::posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, output.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ::posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
  });
  const std::optional<int> code = wait_or_kill(awaited_child, limit);
  awaited_child = 0;
  return code.value_or(timed_out);
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, int input)
    : pid_(spawn(command, current_environment(), [&](posix_spawn_file_actions_t* actions) {
        ::posix_spawn_file_actions_adddup2(actions, input, STDIN_FILENO);
        ::posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, STDOUT_FILENO);
      })) {}

ChildProcess::~ChildProcess() {
  try {
    std::ignore = wait_or_kill(pid_, std::chrono::seconds(10));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): other code has reaped the child.
  }
}

}  // namespace infill
