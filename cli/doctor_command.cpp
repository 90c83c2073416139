#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands.hpp"
#include "report/json/json_output.hpp"
#include "report/text/text_output.hpp"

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
    print_json(diagnosis);
    return 0;
  }
  const auto answer = [](bool yes) { return yes ? "yes" : "no"; };
  std::vector<Row> rows;
  rows.reserve(diagnosis.checks.size());
  for (const auto& [name, ok, detail] : diagnosis.checks)
    rows.push_back({name, answer(ok), detail});
  print_table(rows, "l");
  fmt::print("\n");
  print_table({{"infill profile, infill predict", "yes"},
               {"infill record", answer(diagnosis.can_record)},
               {"infill bench", answer(diagnosis.can_run)},
               {"the runtime library, Python", answer(diagnosis.can_serve)}},
              "l");
  return 0;
}

}  // namespace infill::cli
