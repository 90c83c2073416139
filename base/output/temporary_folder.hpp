#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace infill {

/// A folder that only this user can open, and that is removed with all that is in it. Every
/// temporary file of infill lies in one, so that a signal can remove them all.
class TemporaryFolder {
 public:
  /// The name of a folder that is made beside an output begins with this.
  static constexpr std::string_view hidden_prefix = ".infill-";

  /// Makes the folder in the system's temporary one.
  /// @throws InputError
  TemporaryFolder();

  /// Makes a hidden folder in `parent`, from which a file can be renamed to `output` in one step.
  /// @throws InputError, which says that `output` cannot be written.
  TemporaryFolder(const std::filesystem::path& parent, const std::filesystem::path& output);

  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  /// Returns the absolute path of a file in the folder.
  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

  /// Calls `work`, and makes `remove_all_for_exit` wait until it has returned.
  static void delay_exit_during(const std::function<void()>& work);

  /// Removes every temporary folder of this process, which must be about to end: any thread that
  /// makes or destroys one afterwards blocks for ever.
  static void remove_all_for_exit() noexcept;

 private:
  // Returns 0, or the `errno` value with which mkdtemp failed.
  int create(const std::filesystem::path& pattern);

  std::filesystem::path path_;
};

}  // namespace infill
