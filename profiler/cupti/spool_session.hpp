#pragma once

#include <string>
#include <thread>

#include "profiler/cupti/session.hpp"

namespace infill {

/// Appends whole lines to a spool in one write, which other writers cannot split.
void append_to_spool(const std::string& spool, const std::string& lines) noexcept;

/// Traces all that a recording holds into a spool, and writes it out as it goes.
class SpoolSession {
 public:
  /// @throws as `CuptiSession`
  explicit SpoolSession(const std::string& spool);

  /// Later work is not traced. The records of earlier work still come as it ends.
  void stop_tracing() noexcept { session_.stop_tracing(); }

 private:
  CuptiSession session_;
  std::jthread flusher_;  // It comes last, so that it stops before the session does.
};

}  // namespace infill
