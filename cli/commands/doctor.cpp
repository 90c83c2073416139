#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands/commands.hpp"
#include "report/json/doctor_json.hpp"
#include "report/pages/doctor_page.hpp"

namespace infill::cli {

int doctor_command(const Options& options) {
  const int ordinal = options.gpu.value_or(0);
  if (!options.proof.empty()) {
    fmt::print("{}\n", prove_lanes(ordinal, options.proof));
    return 0;
  }
  const Diagnosis diagnosis =
      diagnose(ordinal, with_context("--limit", [&] { return parse_duration(options.limit); }));
  if (options.json) {
    print_doctor_json(diagnosis);
  } else {
    print_doctor_page(diagnosis);
  }
  return 0;
}

}  // namespace infill::cli
