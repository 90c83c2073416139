#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <infill/profile.hpp>

#include "kernels/builder.hpp"

// This header finds workloads by name, among the built-in ones or in a user's library. Nothing in
// it needs a CUDA toolkit or a GPU.

namespace infill::kernels {

/// An `Outline` is what a workload's request launches, without any data.
struct Outline {
  enum class Form : std::uint8_t { kernels, closure, graph };
  struct Launch {
    KernelLaunch kernel;
    std::optional<Estimate> estimate;
  };

  Form form = Form::kernels;     ///< How the request is submitted.
  std::vector<Launch> launches;  ///< A call of a library counts as one launch.

  /// Returns whether the request is made of kernels, and at least one is elastic.
  [[nodiscard]] bool is_elastic() const noexcept;
  /// Returns whether the request is made of kernels, and none is elastic.
  [[nodiscard]] bool is_plain() const noexcept { return form == Form::kernels && !is_elastic(); }
};

/// A `Recipe` is one workload in one of its sizes.
struct Recipe {
  std::string kind;       ///< The workload's name without a size, such as "saxpy".
  std::string size_name;  ///< "small", "tiny", or empty for the large size.
  std::string name;       ///< Both together, such as "saxpy-small".
  int size = 0;
  std::function<void(Builder&, int size)> build{};
  std::filesystem::path library{};  ///< The user's library, or empty for a built-in workload.

  /// @throws InputError if the workload lacks a launch, an output or a check.
  [[nodiscard]] Outline outline() const;
};

/// Returns every built-in workload, by name and then from large to tiny.
[[nodiscard]] std::span<const Recipe> builtins();

/// @throws InputError, which lists the known names, if no built-in workload has this name.
[[nodiscard]] const Recipe& find_builtin(std::string_view name);

/// Returns the workload of a library that was built with <infill/workload.hpp>, in the size of this
/// name. With no name, it returns the largest. The library stays loaded.
/// @throws InputError
[[nodiscard]] const Recipe& load_workload(const std::filesystem::path& library,
                                          std::string_view size_name);

/// Returns the same workload in each of its sizes, from large to tiny.
[[nodiscard]] std::span<const Recipe> all_sizes(const Recipe& recipe);

/// Returns the workload's profile on an H100. It is the one in kernels/profiles/ if there is one,
/// and is otherwise estimated from the workload's counts. Returns nullopt if it gives none.
/// @throws InputError if the counts are impossible.
[[nodiscard]] std::optional<Profile> expected_profile(const Recipe& recipe);

/// Returns whether a saved profile still has the launches of a workload that is made of kernels.
/// Any other workload passes, since only a card knows what a library launches.
[[nodiscard]] bool has_launches_of(const Profile& profile, const Outline& outline);

/// Returns the `expected_profile` of the built-in workload of this name, which always has one.
[[nodiscard]] Profile builtin_profile(std::string_view name);

}  // namespace infill::kernels
