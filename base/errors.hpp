#pragma once

#include <exception>
#include <string>
#include <system_error>

#include <infill/error.hpp>

namespace infill {

/// Calls `work`, and puts `context`, such as a file's name, in front of the message of any
/// `InputError` that it throws.
template <class Work>
decltype(auto) with_context(const std::string& context, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(context + ": " + error.what());
  }
}

/// Returns the message of a stored exception, which must not be null.
[[nodiscard]] inline std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

/// Returns the system's description of an `errno` value.
[[nodiscard]] inline std::string system_message(int error) {
  return std::generic_category().message(error);
}

}  // namespace infill
