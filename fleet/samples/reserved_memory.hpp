#pragma once

#include <deque>

#include "fleet/samples/sample_store.hpp"

namespace infill::fleet {

/// Sets `reserved_mib` for the GPUs whose logs count the driver's own memory as used, as some
/// versions of DCGM do.
///
/// An idle process looks the same, so this needs logs that say which GPUs are assigned. At least
/// two GPUs of a model must show one small, constant amount and no activity while they are assigned
/// to nobody, and no GPU of that model may ever show less.
void find_reserved_memory(std::deque<SampleStore::Gpu>& gpus);

}  // namespace infill::fleet
