#pragma once

#include <cstdlib>

// Lets tests query the stand-in for CUPTI. A program that links test_cupti.cpp loads the stand-in
// instead of the real library.

namespace infill::test {

/// Returns whether anything is subscribed to CUPTI or being traced.
[[nodiscard]] bool cupti_is_on();

/// Returns how many polls of an event CUPTI has recorded.
[[nodiscard]] int polls_recorded();

/// Sets an environment variable for the lifetime of the object.
class ScopedVariable {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): tests make one while no other thread reads the environment.
  ScopedVariable(const char* name, const char* value) : name_(name) { ::setenv(name, value, 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { ::unsetenv(name_); }
  // NOLINTEND(concurrency-mt-unsafe)

 private:
  const char* name_;
};

}  // namespace infill::test
