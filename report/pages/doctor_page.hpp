#pragma once

#include "bench/card/machine.hpp"

namespace infill {

/// Prints the result of each of `infill doctor`'s checks, and which commands this machine can run.
/// This report has no headline and no HTML form, so it is printed without a `Page`.
void print_doctor_page(const Diagnosis& diagnosis);

}  // namespace infill
