#include "planner/modes.hpp"

#include <gtest/gtest.h>

namespace infill::test {
namespace {

TEST(Mps, CapsAreThoseThatWereMeasured) {
  EXPECT_EQ(mps_percentage(7), 14);
  EXPECT_EQ(mps_sms(82, 50), 40);
  EXPECT_EQ(mps_sms(170, 50), 84);
}

}  // namespace
}  // namespace infill::test
