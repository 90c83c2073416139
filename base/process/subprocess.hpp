#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <infill/units.hpp>

namespace infill {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();

inline constexpr int timed_out = -1;

[[nodiscard]] bool is_on_path(const std::string& program);

/// Runs `command`, found on PATH, and waits for it. With `output`, that file takes its standard
/// output and error.
/// Returns its exit code, or 128 plus the signal that ended it, or `timed_out` if it was killed at
/// `limit`.
/// @throws InputError when it cannot be started.
[[nodiscard]] int run_subprocess(const std::vector<std::string>& command,
                                 const Environment& environment, const std::string& output = {},
                                 std::optional<Duration> limit = {});

/// Sends a signal to the process that `run_subprocess` is waiting for, if there is one. A signal
/// handler may call this.
void signal_subprocess(int signal) noexcept;

/// A subprocess that runs beside this one, and ends when its standard input does. What it prints
/// goes to standard error.
class ChildProcess {
 public:
  /// @throws InputError when it cannot be started.
  ChildProcess(const std::vector<std::string>& command, int input);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Kills it unless it ends within a few seconds.
  ~ChildProcess();

 private:
  pid_t pid_;
};

}  // namespace infill
