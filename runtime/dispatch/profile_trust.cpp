#include "runtime/dispatch/profile_trust.hpp"

#include <fmt/format.h>

#include "base/units.hpp"

namespace infill {

void ProfileTrust::withdraw(std::string_view reason) {
  if (!is_trusted_.exchange(false)) return;
  warn_(
      fmt::format("its profile is not trusted, and its times are measured instead: {}. Record "
                  "this work on this card, or give no profile",
                  reason));
}

void ProfileTrust::withdraw(Duration profiled, Duration seen) {
  if (!is_trusted()) return;
  withdraw(
      fmt::format("it gives {} for work that took {}", format_time(profiled), format_time(seen)));
}

}  // namespace infill
