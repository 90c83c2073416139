#include "base/process/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/errors.hpp"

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

template <class Redirect>
pid_t spawn(std::vector<std::string> command, const Environment& environment, Redirect redirect) {
  std::vector<std::string> variables;
  variables.reserve(environment.size());
  for (const auto& [name, value] : environment)
    variables.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  redirect(&actions);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, command.at(0).c_str(), &actions, nullptr,
                                   pointers_to(command).data(), pointers_to(variables).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError(fmt::format("{}: cannot be run: {}. Check its name and permissions",
                                 command.front(), system_message(error)));
  }
  return pid;
}

}  // namespace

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
