#pragma once

#include <cstdio>
#include <exception>

#include <infill/error.hpp>

namespace infill {

/// Runs the body of a program's `main` and returns its exit code. If `run` throws, this prints the
/// error and returns 2 for bad input, 3 for no usable GPU and 1 for anything else.
template <class Run>
int exit_code_of(const char* program, Run run) noexcept {
  const auto fail = [&](const std::exception& error, int code) {
    static_cast<void>(std::fprintf(stderr, "%s: error: %s\n", program, error.what()));
    return code;
  };
  try {
    return run();
  } catch (const InputError& error) {
    return fail(error, 2);
  } catch (const NoGpuError& error) {
    return fail(error, 3);
  } catch (const std::exception& error) {
    return fail(error, 1);
  }
}

}  // namespace infill
