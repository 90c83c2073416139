#pragma once

#include <cstring>
#include <deque>
#include <map>

#include "kernels/catalog.hpp"
#include "kernels/check/answer.hpp"

namespace infill::test {

/// A `HostRequest` builds a built-in workload in the host's memory, so that a test can run its
/// kernels on the CPU. Calls of libraries are left out.
class HostRequest final : public kernels::Builder {
 public:
  struct Launch {
    std::string name;
    std::vector<std::byte> kernel;  ///< The bytes of the kernel's struct.
    ItemRange items;
    std::optional<Extent> extent;
    Geometry geometry;
  };

  /// Builds the workload, at `size` if that is not 0.
  explicit HostRequest(const kernels::Recipe& recipe, int size = 0) {
    recipe.build(*this, size != 0 ? size : recipe.size);
  }

  void launch(const KernelLaunch& kernel, const std::optional<Estimate>& /*estimate*/) override {
    Launch& added =
        launches.emplace_back(Launch{name_, {}, {}, kernel.extent(), kernel.geometry()});
    kernel.for_each_argument([&](std::span<const std::byte> argument) {
      if (added.kernel.empty()) return added.kernel.assign(argument.begin(), argument.end());
      std::memcpy(&added.items, argument.data(), sizeof added.items);
    });
  }
  void call(std::function<void(Stream)> /*enqueue*/, const Geometry& /*geometry*/,
            const std::optional<Estimate>& /*estimate*/) override {}
  void capture() override {}

  /// Overwrites the output with 0xFF, calls `run` with each launch, and returns the output.
  template <class Run>
  kernels::Words output_after(Run run) {
    std::ranges::fill(*output_, ~0U);
    for (const Launch& each : launches) run(each);
    return *output_;
  }

  std::vector<Launch> launches;
  kernels::Answer answer;

 private:
  [[nodiscard]] bool has_data() const override { return true; }
  Function function(const char* name) override {
    name_ = name;
    return nullptr;
  }
  const void* add_input(std::span<const std::byte> bytes,
                        std::shared_ptr<const void> owner) override {
    inputs_.push_back(std::move(owner));
    return bytes.data();
  }
  void* add_buffer(std::size_t bytes, bool is_output) override {
    kernels::Words& buffer = buffers_.emplace_back(bytes / 4);
    if (is_output) output_ = &buffer;
    return buffer.data();
  }
  void set_check(const std::function<std::vector<std::byte>()>& solve, double tolerance) override {
    answer = {kernels::words_of(solve()), tolerance};
  }

  std::string name_;
  std::vector<std::shared_ptr<const void>> inputs_;
  std::deque<kernels::Words> buffers_;
  kernels::Words* output_ = nullptr;
};

/// Returns the kernel's struct from a launch's bytes.
template <class Kernel>
Kernel kernel_in(const HostRequest::Launch& launch) {
  Kernel kernel{};
  std::memcpy(&kernel, launch.kernel.data(), sizeof kernel);
  return kernel;
}

/// Returns a size at which the workload's blocks reuse their tiles, or 0 for its own.
inline int size_with_tiles(const kernels::Recipe& recipe) {
  return recipe.kind == "matmul" ? 64 : 0;
}

}  // namespace infill::test
