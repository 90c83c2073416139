#pragma once

#include <sys/types.h>

#include <infill/units.hpp>

#include "base/process/descriptor.hpp"

namespace infill::proxy {

/// A `Tally` is a file in which the processes of one tenant add up their memory on one GPU, so that
/// their limit holds with or without a daemon.
///
/// Each process writes one entry, and holds a lock on it. No one ever waits for such a lock: the
/// kernel drops it when its process ends, which shows that the entry no longer counts.
class Tally {
 public:
  /// Opens this tenant's file for the GPU. If that fails, the tally shows no other process.
  explicit Tally(const char* gpu) noexcept;

  /// Returns the sum of the other processes' entries.
  [[nodiscard]] Bytes others() const noexcept;
  void set_own(Bytes bytes) noexcept;

  void close() noexcept { file_ = Descriptor(); }

 private:
  Descriptor file_;
  off_t own_entry_ = -1;
};

}  // namespace infill::proxy
