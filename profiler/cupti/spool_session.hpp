#pragma once

#include <string>
#include <thread>

#include "profiler/cupti/session.hpp"

namespace infill {

/// Appends whole lines to a spool in one write, which other writers cannot split.
void append_to_spool(const std::string& spool, const std::string& lines) noexcept;

/// Traces everything that a recording holds, and appends it to a spool file as the program runs.
class SpoolSession {
 public:
  /// @throws Error when CUPTI is missing or refuses, or another profiler has it.
  explicit SpoolSession(const std::string& spool);

  /// Stops tracing new work. The records of earlier work still arrive as that work ends.
  void stop_tracing() noexcept { session_.stop_tracing(); }

 private:
  CuptiSession session_;
  std::jthread flusher_;  // The thread comes last, so that it stops before the session does.
};

}  // namespace infill
