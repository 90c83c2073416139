#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "base/output/output_file.hpp"
#include "cli/commands.hpp"
#include "report/page.hpp"

namespace infill::cli {

/// Returns the rule for a command's outputs. Its inputs are the files on the command line, and
/// `more_inputs`.
/// @throws InputError when two outputs are the same file, or one is a descriptor that is not open.
[[nodiscard]] OutputRule output_rule(const Options& options,
                                     std::vector<std::filesystem::path> more_inputs = {});

/// Shows a result as --json and --html ask. Make it before the work, so that a path which cannot be
/// written is refused before any time is spent.
class Outputs {
 public:
  Outputs(const Options& options, const OutputRule& rule);

  void show(const Page& page, const std::function<void()>& print_json);

 private:
  bool is_json_;
  std::optional<OutputFile> html_;
};

}  // namespace infill::cli
