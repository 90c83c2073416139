#pragma once

#include "base/input/input_file.hpp"
#include "profiler/import/load.hpp"

namespace infill {

/// The member that marks a trace as `infill record`'s, and holds its format's version.
inline constexpr std::string_view recording_marker = "infill_recording";
inline constexpr int recording_format = 1;

/// Reads a PyTorch profiler trace, an `infill record` recording or a saved profile. Which it is
/// shows only on the way through. A trace is added to `recording`.
/// @throws InputError
[[nodiscard]] FileContent read_json_file(InputFile& input, Recording recording);

}  // namespace infill
