#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "base/output/output_file.hpp"
#include "cli/options/options.hpp"
#include "report/page.hpp"

namespace infill::cli {

/// Returns the rule that decides which files a command's outputs may replace. The rule protects the
/// input files on the command line, and `more_inputs`.
/// @throws InputError when two outputs are the same file, or one is a descriptor that is not open.
[[nodiscard]] OutputRule output_rule(const Options& options,
                                     std::vector<std::filesystem::path> more_inputs = {});

/// Shows a command's result as text, JSON or HTML, as --json and --html ask. Construct it before
/// the work starts, so that a path which cannot be written is refused before any time is spent.
class Outputs {
 public:
  Outputs(const Options& options, const OutputRule& rule);

  /// Writes the page to the --html file if there is one. Calls `print_json` with --json, and prints
  /// the page as text without it.
  void show(const Page& page, const std::function<void()>& print_json);

 private:
  bool is_json_;
  std::optional<OutputFile> html_;
};

}  // namespace infill::cli
