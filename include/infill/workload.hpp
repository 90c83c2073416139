#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <infill/kernel_launch.hpp>

// A workload is a request that `infill bench` can run and check, and that `infill predict` can
// model. It is one file, with its kernels, its inputs and a check on the CPU:
//
//   void build(infill::WorkloadBuilder& workload, int size) {
//     const auto in = workload.input([=] { return std::vector<float>(size, 2); });
//     float* const out = workload.output<float>(size);
//     workload.launch(infill::KernelLaunch::elastic(square, {size}, out, in.device, size));
//     workload.expect([=] { return std::vector<float>(size, 4); });
//   }
//   INFILL_WORKLOAD("square", build, .large = 1 << 24, .tiny = 1000)
//
// Compile it into a shared library, which needs only infill's headers, and give that library's path
// as a tenant's `workload`. docs/extending.md walks through an example.

namespace infill {

/// Counts of some work, read from a kernel's source.
struct Cost {
  /// The bytes that move to or from DRAM.
  double bytes = 0;
  /// The instructions of all threads. A load or a store counts as 4.
  double instructions = 0;
  /// The cycles for which a thread waits on its own earlier results, however idle the card is.
  double wait_cycles = 0;
};

/// What `predict` assumes of a launch that no card has timed. `bench` measures it instead.
struct Estimate {
  /// The kernel's name in reports. The default is the workload's name, with a number after it for
  /// each further `__global__` function.
  std::string name{};
  /// The registers of a thread, and the static shared memory of a block. `nvcc -Xptxas -v` prints
  /// both.
  int registers = 32;
  Bytes shared_bytes = 0;
  /// The work for each item of an elastic kernel, or for each thread of any other.
  Cost per_item{};
  /// The work that a block does once for each tile of `blockDim.x` items, and divides among its
  /// threads, such as loading shared memory. It makes smaller blocks slower.
  Cost per_block{};
};

/// An input's values on the host. Reading one that does not exist throws, since that is what
/// happens to a `build` that touches data under `predict`.
template <class T>
struct HostValues : std::span<const T> {
  [[nodiscard]] const T& operator[](std::size_t index) const {
    if (index < this->size()) return this->data()[index];
    throw std::out_of_range(this->empty() ? "it read an input's values outside the functions that "
                                            "it gives to `input` and `expect`"
                                          : "it read past the end of an input");
  }
  [[nodiscard]] const T& front() const { return (*this)[0]; }
  [[nodiscard]] const T& back() const { return (*this)[this->size() - 1]; }
};

/// An array that a workload reads.
template <class T>
struct Input {
  /// The array on the GPU.
  const T* device = nullptr;
  /// The same values on the host, for the functions that are given to `input` and `expect`.
  HostValues<T> host{};
};

/// Collects a workload's buffers, its request and its check. Every request must compute the same
/// output from the same inputs, bit for bit, however often and at whatever size its kernels run.
///
/// `predict` builds a workload without data: every pointer is then null, every `Input::host` is
/// empty, and no function that was given is called. Touch data only inside those functions.
class WorkloadBuilder {
 public:
  virtual ~WorkloadBuilder() = default;

  /// Adds an input. `make()` returns its values as a `std::vector`.
  template <class Make, class T = typename std::invoke_result_t<Make>::value_type>
  [[nodiscard]] Input<T> input(Make make) {
    static_assert(std::is_trivially_copyable_v<T>);
    if (!has_data()) return {};
    const auto values = std::make_shared<const std::vector<T>>(make());
    return {static_cast<const T*>(add_input(std::as_bytes(std::span(*values)), values)),
            {{*values}}};
  }

  /// Adds the buffer that is checked. There must be exactly one, and a request must fill all of it.
  template <class T, class Count>
  [[nodiscard]] T* output(Count count) {
    return static_cast<T*>(add_buffer(static_cast<std::size_t>(count) * sizeof(T), true));
  }

  /// Adds a buffer that is not checked, and whose first values are unknown.
  template <class T, class Count>
  [[nodiscard]] T* scratch(Count count) {
    return static_cast<T*>(add_buffer(static_cast<std::size_t>(count) * sizeof(T), false));
  }

  /// Appends a launch to the request. Without an estimate, only a card can time the workload.
  virtual void launch(const KernelLaunch& kernel, const std::optional<Estimate>& estimate = {}) = 0;

  /// Appends a call that puts any work on its stream, such as a library's. The whole request is
  /// then submitted as one closure. `predict` takes the call to be one launch of `geometry`,
  /// so give that with an estimate.
  virtual void call(std::function<void(Stream)> enqueue, const Geometry& geometry = {},
                    const std::optional<Estimate>& estimate = {}) = 0;

  /// Has the request captured once and submitted as a graph, which infill can cut.
  virtual void capture() = 0;

  /// Sets the check. `solve()` returns the right output as a `std::vector`. Every bit must match.
  template <class Solve>
  void expect(Solve solve) {
    set_check([&] { return bytes_of(solve()); }, 0);
  }

  /// Sets a check of floats. Each may be off by `tolerance` times the largest right magnitude.
  template <class Solve>
    requires std::is_same_v<std::invoke_result_t<Solve>, std::vector<float>>
  void expect(Solve solve, double tolerance) {
    set_check([&] { return bytes_of(solve()); }, tolerance);
  }

 protected:
  [[nodiscard]] virtual bool has_data() const = 0;
  /// `owner` keeps `bytes` alive.
  virtual const void* add_input(std::span<const std::byte> bytes,
                                std::shared_ptr<const void> owner) = 0;
  virtual void* add_buffer(std::size_t bytes, bool is_output) = 0;
  /// `solve` is valid only during this call.
  virtual void set_check(const std::function<std::vector<std::byte>()>& solve,
                         double tolerance) = 0;

 private:
  template <class T>
  static std::vector<std::byte> bytes_of(const std::vector<T>& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    return {bytes.begin(), bytes.end()};
  }
};

/// The values of `size` with which a workload is built. A size of 0 is left out.
struct WorkloadSizes {
  /// The size that fills a card, which the workload's plain name stands for.
  int large = 0;
  /// A size that leaves most of a card idle.
  int small = 0;
  /// A size for quick checks, which `--tiny` chooses.
  int tiny = 0;
};

/// What `INFILL_WORKLOAD` exports.
struct WorkloadDefinition {
  const char* name = nullptr;
  void (*build)(WorkloadBuilder&, int size) = nullptr;
  WorkloadSizes sizes{};
};

}  // namespace infill

/// Exports a library's one workload: its name, its function `build`, and then the members of its
/// `WorkloadSizes`. The number in the symbol rises whenever this header's layouts change.
#define INFILL_WORKLOAD(name, build, ...)                                             \
  extern "C" __attribute__((visibility("default"))) const infill::WorkloadDefinition* \
  infill_workload_1() {                                                               \
    static const infill::WorkloadDefinition definition{name, build, {__VA_ARGS__}};   \
    return &definition;                                                               \
  }
