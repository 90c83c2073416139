#pragma once

#include <stdexcept>
#include <string>

namespace infill {

/// The base of everything that infill throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file or an argument is at fault. The message names the place, the cause and the remedy.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The work needs a GPU, a driver or a CUDA library that this machine lacks.
class NoGpuError : public Error {
 public:
  using Error::Error;
};

/// The tenant's queue is full, and the request was not accepted.
class QueueFullError : public Error {
 public:
  using Error::Error;
};

/// The tenant has left, or its scheduler has shut down, and the request was not accepted.
class ClosedError : public Error {
 public:
  using Error::Error;
};

/// The request was withdrawn before any of it ran.
class CancelledError : public Error {
 public:
  using Error::Error;
};

/// A shutdown ran out of time after the request had started. Part of it may still be running, so
/// its buffers are not safe to free or reuse.
class AbandonedError : public Error {
 public:
  using Error::Error;
};

/// An allocation would take a tenant past what it may have.
class QuotaError : public Error {
 public:
  using Error::Error;
};

/// A CUDA call failed. The message carries the error's name, the call and its site.
class CudaError : public Error {
 public:
  CudaError(int code, const std::string& message) : Error(message), code_(code) {}

  /// The `CUresult`.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace infill
