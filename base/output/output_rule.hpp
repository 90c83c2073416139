#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace infill {

/// The kinds of file that infill writes. Each is recognised by how its content begins.
enum class OutputKind : std::uint8_t {
  recording,
  profile,
  device_file,
  timeline,
  html_report,
  request_table,  ///< The file of --csv.
  owner_table,    ///< The file of `fleet --csv`.
  /// The caller has made sure that whatever is there may go, as in a cache or a temporary folder.
  any,
};

/// Decides what an output may replace. Every file that infill writes goes through this rule.
///
/// An output replaces only an empty file or an earlier output of the same kind, unless it is
/// forced. Even then it never replaces an input or a read-only file. A pipe, a terminal or an open
/// descriptor is written to, and not replaced.
struct OutputRule {
  enum class Force : std::uint8_t {
    unavailable,  ///< The caller is a library function, so errors do not suggest --force.
    off,
    on,
  };

  Force force = Force::unavailable;
  std::vector<std::filesystem::path> inputs{};

  /// @throws InputError, with the cause and the remedy, unless the rule allows the output.
  void check(const std::filesystem::path& path, OutputKind kind) const;
};

/// Returns whether `path` is a regular file that begins as outputs of this kind do.
[[nodiscard]] bool is_output_of_kind(const std::filesystem::path& path, OutputKind kind);

/// Says where the bytes for an output's path must go.
struct Destination {
  /// The path with its links followed, so that a link keeps pointing at the new content.
  std::filesystem::path file;
  /// The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for.
  std::optional<int> descriptor{};
  /// True for a descriptor, a pipe or a terminal, which is written to directly.
  bool is_stream = false;
};

/// @throws InputError when the path is a loop of links.
[[nodiscard]] Destination destination_of(const std::filesystem::path& path);

/// Throws the `InputError` for an output that the system refuses with this `errno` value.
[[noreturn]] void cannot_write(const std::filesystem::path& path, int error);

}  // namespace infill
