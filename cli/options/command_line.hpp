#pragma once

#include <optional>

#include "cli/options/options.hpp"

namespace infill::cli {

/// An `Invocation` is the command that the user chose, with its options.
struct Invocation {
  int (*command)(const Options&) = nullptr;
  Options options;
};

/// Parses the program's arguments. For --help and --version, prints the text and returns nullopt.
/// @throws InputError for an unknown command, or a missing or malformed argument.
[[nodiscard]] std::optional<Invocation> parse_command_line(int argc, char** argv);

}  // namespace infill::cli
