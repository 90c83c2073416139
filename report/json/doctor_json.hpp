#pragma once

#include "bench/card/machine.hpp"

namespace infill {

/// Prints the document of `infill doctor --json`.
void print_doctor_json(const Diagnosis& diagnosis);

}  // namespace infill
