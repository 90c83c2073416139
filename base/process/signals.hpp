#pragma once

#include <array>
#include <csignal>

// Only programs use this header. A library leaves signals and standard streams alone.

namespace infill {

/// The signals with which a user or a supervisor asks a process to end.
inline constexpr std::array stop_signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/// Makes a signal that ends this process first remove its temporary folders, and with them every
/// half-written output. A file that outgrows `ulimit -f` becomes an error, and not a signal.
void clean_up_on_signals();

/// Returns a descriptor that becomes readable when a stop signal arrives. From now on, those
/// signals do nothing else.
[[nodiscard]] int descriptor_for_stop_signals();

/// Opens /dev/null in place of any standard stream that is closed. Otherwise an output file could
/// get descriptor 2, and warnings would land in it.
void reserve_standard_descriptors();

/// While a `SignalForwarding` lives, the stop signals go to the subprocess that is running and do
/// not end this process, so that the caller can still save the subprocess's results.
class SignalForwarding {
 public:
  SignalForwarding();
  SignalForwarding(const SignalForwarding&) = delete;
  SignalForwarding& operator=(const SignalForwarding&) = delete;
  ~SignalForwarding();

  /// Returns whether a stop signal has arrived since the latest `SignalForwarding` was made.
  [[nodiscard]] static bool has_seen_signal() noexcept;

 private:
  std::array<struct sigaction, stop_signals.size()> previous_{};
};

}  // namespace infill
