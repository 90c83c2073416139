#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <infill/units.hpp>

namespace infill {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();

/// The result of `run_subprocess` for a process that it killed at the time limit.
inline constexpr int timed_out = -1;

[[nodiscard]] bool is_on_path(const std::string& program);

/// Runs `command`, found on PATH, and waits for it. If `output` names a file, that file takes the
/// process's standard output and error. Returns the exit code, or 128 plus the signal that ended
/// the process, or `timed_out` if it was killed at `limit`.
/// @throws InputError when the command cannot be started.
[[nodiscard]] int run_subprocess(const std::vector<std::string>& command,
                                 const Environment& environment, const std::string& output = {},
                                 std::optional<Duration> limit = {});

/// Replaces this process with `command`, found on PATH.
/// @throws InputError when the command cannot be started.
[[noreturn]] void become(std::vector<std::string> command, const Environment& environment);

/// Starts the program at the path `command[0]` in a session of its own, as no child of this
/// process. It gets `passed` as its descriptors from 3 on, /dev/null as its standard streams, and
/// no others.
void start_detached(std::vector<std::string> command, const Environment& environment,
                    const std::vector<int>& passed);

/// Sends a signal to the process that `run_subprocess` is waiting for, if there is one. A signal
/// handler may call this.
void signal_subprocess(int signal) noexcept;

/// A `ChildProcess` runs beside this process, and is expected to end when its standard input does.
/// Everything that it prints goes to standard error.
class ChildProcess {
 public:
  /// @throws InputError when the command cannot be started.
  ChildProcess(const std::vector<std::string>& command, int input);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Waits up to ten seconds for the process to end, and kills it if it has not.
  ~ChildProcess();

 private:
  pid_t pid_;
};

}  // namespace infill
