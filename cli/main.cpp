#include <cerrno>
#include <cstdio>

#include "base/errors.hpp"
#include "base/exit_code.hpp"
#include "base/process/signals.hpp"
#include "cli/options/command_line.hpp"

namespace infill::cli {
namespace {

int run(int argc, char** argv) {
  reserve_standard_descriptors();
  clean_up_on_signals();
  const std::optional<Invocation> invocation = parse_command_line(argc, argv);
  if (!invocation) return 0;
  const int code = invocation->command(invocation->options);
  if (std::fflush(stdout) != 0)
    throw Error("the output cannot be written: " + system_message(errno));
  return code;
}

}  // namespace
}  // namespace infill::cli

int main(int argc, char** argv) {
  return infill::exit_code_of("infill", [&] { return infill::cli::run(argc, argv); });
}
