#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace infill {

/// A `Knob` names one setting of a policy, and the values that `--tune` tries for it.
struct Knob {
  std::string name;
  std::vector<std::string> values;
};

/// Holds a policy's name and settings, which are written like "xsched:depth=4:classes=1/1/0".
struct PolicyChoice {
  std::string name;
  std::map<std::string, std::string> settings{};

  /// @throws InputError
  [[nodiscard]] static PolicyChoice parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// Lets a policy read its settings. Every member throws `InputError` for a bad value.
class Settings {
 public:
  explicit Settings(const PolicyChoice& choice) : choice_(choice) {}

  [[nodiscard]] double number(std::string_view name, double fallback, double least, double most);
  [[nodiscard]] int whole(std::string_view name, int fallback, int least, int most);
  /// Returns a list of whole numbers that is written like "3/1/0", or an empty list if it is unset.
  [[nodiscard]] std::vector<int> list(std::string_view name, int least, int most);

  /// Throws `InputError` if the user gave a setting that the policy never read.
  void finish() const;

 private:
  const std::string* find(std::string_view name);

  const PolicyChoice& choice_;
  std::vector<std::string_view> known_;
};

/// Formats the values in the form that `Settings::list` reads, such as "3/1/0".
[[nodiscard]] std::string list_text(const std::vector<int>& values);

}  // namespace infill
