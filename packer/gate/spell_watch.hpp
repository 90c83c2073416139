#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "packer/gate/constants.hpp"

namespace infill::gate {

/// Decides for how long a program with a target counts as busy, which is when batch work is held.
/// A spell begins with a launch. It ends once the program's work has drained, and nothing more has
/// been launched for `linger`. Requests that follow each other closely are thus one spell.
class SpellWatch {
 public:
  explicit SpellWatch(Duration target) noexcept : target_(target) {}

  void begin(Duration now) noexcept {
    began_ = now;
    drained_at_.reset();
  }

  /// Takes in the number of launches so far, and returns whether the spell is over. Asking the
  /// driver is slow, so `is_drained` is called only if there has been no launch since the last
  /// look.
  template <class IsDrained>
  bool look(Duration now, std::int64_t launches, IsDrained is_drained) {
    if (std::exchange(launches_, launches) != launches || !is_drained()) {
      drained_at_.reset();
      return false;
    }
    if (!drained_at_) drained_at_ = now;
    if (now < *drained_at_ + linger) return false;
    longest_ = std::max(*drained_at_ - began_,
                        std::chrono::duration_cast<Duration>(longest_ * spell_memory));
    return true;
  }

  [[nodiscard]] Duration next_look(Duration now) const noexcept {
    if (drained_at_) return *drained_at_ + linger;
    return now + std::clamp((now - began_) / looks_per_spell, soonest_look, latest_look);
  }

  /// Returns when the work was first seen to have drained, if it has.
  [[nodiscard]] std::optional<Duration> drained_at() const noexcept { return drained_at_; }

  /// Returns how much batch work may be in flight. The server's own queue cannot be seen, so the
  /// longest recent spell stands for its slowest request.
  [[nodiscard]] Duration room() const noexcept {
    return std::clamp((target_ - longest_) / rooms_per_spare_time, least_room, most_room);
  }

 private:
  Duration target_;
  Duration began_{};
  Duration longest_{};
  std::optional<Duration> drained_at_;
  std::int64_t launches_ = 0;
};

}  // namespace infill::gate
