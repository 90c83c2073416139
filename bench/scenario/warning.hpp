#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace infill {

/// A `Warning` is a caveat about a scenario's results. Code that must tell warnings apart looks at
/// `code`, so that `text` can be reworded freely.
struct Warning {
  enum class Code : std::uint8_t {
    profile,              ///< A workload's profile carries this warning.
    calibration,          ///< The device file does not describe the card that is used.
    exported,             ///< An exported file needs the user's attention.
    ignored_option,       ///< An option or a key has no effect in this run.
    memory_exceeds_card,  ///< Together, the tenants ask for more memory than one card has.
    policy_left_out,      ///< A policy cannot run on this card.
    traffic,              ///< Recorded traffic is not replayed as it came.
    several_gpus,         ///< A tenant's job takes more than one GPU.
  };

  Code code;
  std::string text;
};

/// Removes the warnings that have this code.
inline void drop_warnings(std::vector<Warning>& warnings, Warning::Code code) {
  std::erase_if(warnings, [code](const Warning& warning) { return warning.code == code; });
}

/// Returns the warnings as users see them.
[[nodiscard]] inline std::vector<std::string> texts_of(const std::vector<Warning>& warnings) {
  std::vector<std::string> texts;
  texts.reserve(warnings.size());
  for (const Warning& warning : warnings) texts.push_back(warning.text);
  return texts;
}

}  // namespace infill
