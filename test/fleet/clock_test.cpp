#include "fleet/logs/clock.hpp"

#include <gmock/gmock.h>

#include "test/support/files.hpp"

namespace infill::fleet {
namespace {

constexpr Time july_3_noon = 1'783'080'000 * one_second;  // 2026-07-03 12:00:00 UTC.

Time parse_time(std::string_view text) { return Clock().time_of(text); }

std::string time_refusal(std::string_view text) {
  return test::error_of([&] { return parse_time(text); });
}

TEST(FleetClock, ReadsEveryToolsTime) {
  for (const char* text :
       {"2026/07/03 12:00:00.650", "2026/7/3 12:0:0", "2026/ 7/ 3 12:00:00", "2026-07-03 12:00:00",
        "Fri Jul  3 12:00:00 2026", "Friday July 03 12:00:00 2026", "2026-07-03T12:00:00Z",
        "2026-07-03T12:00:00.99999999999999999999Z", "1783080000.5"}) {
    EXPECT_EQ(parse_time(text) / one_second * one_second, july_3_noon) << text;
  }
  EXPECT_EQ(parse_time("2026-07-03"), july_3_noon - (12 * one_hour));
}

TEST(FleetClock, AppliesAnOffsetFromUtc) {
  for (const char* text :
       {"2026-07-03T14:00:00+02:00", "2026-07-03T14:00:00.5+0200", "2026-07-03 14:00:00 +02",
        "2026/07/03 06:30:00 -05:30", "Fri Jul  3 14:00:00 2026 +0200", "2026-07-03-12:00"}) {
    EXPECT_EQ(parse_time(text) / one_second * one_second, july_3_noon) << text;
  }
}

TEST(FleetClock, KeepsMilliseconds) {
  for (const char* text : {"2026/07/03 12:00:00.123", "1783080000.123"})
    EXPECT_EQ(parse_time(text), july_3_noon + 123) << text;
}

TEST(FleetClock, ReadsTimesWithoutAnOffsetInItsZone) {
  Clock paris(TimeZone("Europe/Paris"));
  EXPECT_EQ(paris.time_of("2026/07/03 14:00:00"), july_3_noon);
  EXPECT_EQ(paris.time_of("2026-07-03T12:00:00Z"), july_3_noon);
  EXPECT_EQ(paris.format(july_3_noon), "2026-07-03 14:00:00");
  EXPECT_THAT(test::error_of([] { return TimeZone("Paris"); }),
              testing::HasSubstr("not a time zone"));
}

TEST(FleetClock, FollowsALogThroughTheHourThatComesTwice) {
  Clock paris(TimeZone("Europe/Paris"));
  Time expected = parse_time("2026-10-24T23:30:00Z");
  for (const std::string reading : {"01:30", "02:00", "02:30", "02:00", "02:30", "03:00"}) {
    EXPECT_EQ(paris.time_of("2026/10/25 " + reading + ":00"), expected) << reading;
    expected += 30 * one_minute;
  }
}

TEST(FleetClock, ReadsLeapDaysAndLeapSeconds) {
  EXPECT_EQ(Clock().format(parse_time("2028-02-29")), "2028-02-29 00:00:00");
  EXPECT_EQ(Clock().format(parse_time("2016-12-31T23:59:60Z")), "2017-01-01 00:00:00");
}

TEST(FleetClock, RefusesDatesAndTimesThatDoNotExist) {
  for (const char* text : {"2026-02-31", "2026-02-29", "2026/04/31 12:00:00.000", "2026-13-01",
                           "2026-07-00", "Tue Feb 31 12:00:00 2026", "2026-07-03T25:00:00",
                           "2026-07-03 12:60:00", "2026-07-03 12:00:61"}) {
    EXPECT_THAT(time_refusal(text), testing::HasSubstr("does not exist")) << text;
  }
}

TEST(FleetClock, RefusesOtherForms) {
  for (const char* text : {"07/03/2026 12:00", "26/07/03 12:00:00", "26-07-03", "2026-07-03 noon",
                           "2026-07-03T12:00:00Z tomorrow", "2026-07-03T12:00", "infinite-future",
                           "infinite-past", "1782026/07/01 08:05:00", ""}) {
    EXPECT_THAT(time_refusal(text), testing::HasSubstr("year first")) << text;
  }
  for (const char* text : {"1783080000000", "20260-07-03", "1999-12-31", "nan"}) {
    EXPECT_THAT(time_refusal(text), testing::HasSubstr("this century")) << text;
  }
}

}  // namespace
}  // namespace infill::fleet
