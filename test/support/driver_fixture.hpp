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

  /// The limit only keeps a broken test from hanging.
  template <class Condition>
  static bool eventually(Condition condition) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!condition() && std::chrono::steady_clock::now() < limit) std::this_thread::yield();
    return condition();
  }

 private:
  TemporaryFolder cache_;  // For the proof of green lanes.
};

/// Holds a kernel, and lets everything go before a scheduler declared earlier waits for it.
struct Hold {
  explicit Hold(const std::string& name) { test_driver::hold(name); }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { test_driver::release_all(); }
};

}  // namespace infill::test
