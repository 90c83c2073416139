#pragma once

#include <future>

#include <infill/scheduler.hpp>

#include "test/support/driver_fixture.hpp"
#include "test/support/files.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {

using test_driver::define_kernel;
using test_driver::launches;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline constexpr Duration forever = Duration::max();

inline KernelLaunch plain_kernel(const std::string& name, const Geometry& geometry = {}) {
  return {define_kernel({name}), geometry};
}

/// Defines the kernel `push(std::vector<int>* log, int value)`, which appends `value` to `log`.
inline Function push_kernel() {
  return define_kernel(
      {.name = "push", .parameters = {8, 4}, .body = [](auto&, void* const* arguments) {
         (*static_cast<std::vector<int>**>(arguments[0]))
             ->push_back(*static_cast<int*>(arguments[1]));
       }});
}

/// Keeps a tenant's later requests from starting, until the gate is opened or destroyed.
class Gate {
 public:
  explicit Gate(Tenant& tenant)
      : ticket(tenant.submit([opened = promise_.get_future().share()](Stream) { opened.wait(); })) {
  }

  void open() { promise_ = {}; }

 private:
  std::promise<void> promise_;

 public:
  Ticket ticket;
};

}  // namespace infill::test
