#include "report/pages/doctor_page.hpp"

#include <fmt/format.h>

#include "report/text/text_page.hpp"

namespace infill {

void print_doctor_page(const Diagnosis& diagnosis) {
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
}

}  // namespace infill
