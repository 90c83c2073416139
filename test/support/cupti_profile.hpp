#pragma once

#include <infill/profile.hpp>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/cupti/decode.hpp"
#include "profiler/cupti/spool_session.hpp"
#include "test/driver/cupti_records.hpp"
#include "test/support/files.hpp"

namespace infill::test {

/// Takes a buffer down the whole path of `infill record` and `infill profile`, on an H100.
inline Profile profile_from_cupti(std::vector<std::uint8_t> buffer,
                                  const LoadOptions& options = {}) {
  const TempFolder folder;
  Spool spool(folder / "recording.json");
  append_to_spool(spool.path(), decode_buffer(cupti(), buffer, 1234));
  spool.finish({find_gpu("h100")});
  return load_profile(folder / "recording.json", options);
}

}  // namespace infill::test
