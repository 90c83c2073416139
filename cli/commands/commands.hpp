#pragma once

#include "cli/options/options.hpp"

namespace infill::cli {

// Each function runs one command of `infill`, and returns the program's exit code.
int record_command(const Options& options);
int run_command(const Options& options);
int keeper_command(const Options& options);
int daemon_command(const Options& options);
int top_command(const Options& options);
int profile_command(const Options& options);
int predict_command(const Options& options);
int bench_command(const Options& options);
int calibrate_command(const Options& options);
int plan_command(const Options& options);
int fleet_command(const Options& options);
int doctor_command(const Options& options);

}  // namespace infill::cli
