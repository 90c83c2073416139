#pragma once

#include <string>

#include "profiler/cards/device_file.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill calibrate`. `file` is the path that the device file was saved to, or
/// is empty if it was not saved.
[[nodiscard]] Page calibration_page(const DeviceFile& device, const std::string& file);

}  // namespace infill
