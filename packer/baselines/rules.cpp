#include "packer/baselines/rules.hpp"

namespace infill {

Duration piece_setting(Settings& settings) {
  return std::chrono::microseconds(settings.whole("piece_us", 0, 0, 1'000'000));
}

Knob piece_knob() { return {"piece_us", {"0", "15", "30", "60", "120", "250", "1000"}}; }

}  // namespace infill
