#pragma once

#include <chrono>
#include <thread>

#include <gmock/gmock.h>

#include "base/output/output_file.hpp"
#include "test/driver/test_driver.hpp"

namespace infill::test {

/// Fails any test that breaks one of the driver's rules or leaves a handle behind.
class DriverTest : public testing::Test {
 protected:
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
  DriverTest() { ::setenv("XDG_CACHE_HOME", (cache_ / "").c_str(), 1); }

  void TearDown() override {
    EXPECT_THAT(test_driver::take_violations(), testing::IsEmpty());
    EXPECT_THAT(test_driver::reset(), testing::IsEmpty());
  }

  static std::vector<std::string> launched_names() {
    std::vector<std::string> names;
    for (const auto& launch : test_driver::launches()) names.push_back(launch.kernel.name);
    return names;
  }

  /// Waits for `condition` and returns whether it came true. The 30 s limit only keeps a broken
  /// test from hanging.
  template <class Condition>
  static bool eventually(Condition condition) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!condition() && std::chrono::steady_clock::now() < limit) std::this_thread::yield();
    return condition();
  }

 private:
  TemporaryFolder cache_;  // The cache folder, where the lane proof is stored.
};

/// Keeps kernels of one name from ending, and releases all held kernels when destroyed. Declare it
/// after the scheduler, whose destructor would otherwise wait for them.
struct Hold {
  explicit Hold(const std::string& name) { test_driver::hold(name); }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { test_driver::release_all(); }
};

}  // namespace infill::test
