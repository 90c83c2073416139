#include "base/units.hpp"

#include <gmock/gmock.h>

#include <infill/error.hpp>

namespace infill::test {
namespace {

TEST(TypedUnits, KeepTheirValues) {
  for (const char* text :
       {"36e11ns", "36e8us", "36e8\u00B5s", "36e5ms", "3600s", "3600 s", "60min", "1h"}) {
    EXPECT_EQ(parse_duration(text), std::chrono::hours(1)) << text;
  }
  for (const char* text : {"2000000000000", "2e9k", "2e6M", "2000G", "2T"}) {
    EXPECT_EQ(parse_memory(text), 2'000'000'000'000) << text;
  }
  for (const char* text : {"1073741824Ki", "1048576Mi", "1024Gi", "1Ti"}) {
    EXPECT_EQ(parse_memory(text), 1024 * GiB) << text;
  }
  EXPECT_EQ(parse_multiple("1.5x"), 1.5);
  EXPECT_EQ(parse_multiple("2ms"), std::nullopt);
}

TEST(TypedUnits, ExcludeToolsSpellingsAndOtherQuantities) {
  for (const char* text : {"400m", "4gb", "4GB", "4GiB", "4g", "4gi", "4K", "4096b", "4096s"}) {
    EXPECT_THROW(std::ignore = parse_memory(text), InputError) << text;
  }
  for (const char* text : {"5", "5m", "5M", "5MS", "5sec", "5x", "0s", "2h"}) {
    EXPECT_THROW(std::ignore = parse_duration(text), InputError) << text;
  }
}

TEST(ToolUnits, KeepTheirValuesInAnyCase) {
  for (const auto& [prefix, nanos] : {std::pair("n", 1), {"u", 1000}, {"m", 1'000'000}}) {
    for (const char* name : {"s", "sec", "Second"}) {
      EXPECT_EQ(time_in(2, std::string(prefix) + name), Duration(2 * nanos)) << prefix << name;
    }
  }
  for (const char* unit : {"s", "SEC", "second"})
    EXPECT_EQ(time_in(2, unit), std::chrono::seconds(2)) << unit;
  for (const char* unit : {"\u00B5s", "\u03BCs"}) EXPECT_EQ(time_in(2, unit), Duration(2000));
  for (const auto& [unit, bytes] : {std::pair<const char*, Bytes>("", 1),
                                    {"B", 1},
                                    {"byte", 1},
                                    {"KB", 1000},
                                    {"Kbyte", 1000},
                                    {"KiB", KiB},
                                    {"MB", 1'000'000},
                                    {"Mbyte", 1'000'000},
                                    {"MiB", MiB},
                                    {"GB", 1'000'000'000},
                                    {"Gbyte", 1'000'000'000},
                                    {"GiB", GiB}}) {
    EXPECT_EQ(bytes_in(2, unit, 1e-9), 2 * bytes) << unit;
  }
  for (const char* unit : {"", "MB", "m"}) EXPECT_EQ(time_in(1, unit), std::nullopt) << unit;
  for (const char* unit : {"ms", "K", "M"}) EXPECT_EQ(bytes_in(1, unit, 1), std::nullopt) << unit;
}

TEST(ToolUnits, UndoTheRoundingOfSizes) {
  EXPECT_EQ(bytes_in(0.101, "MB", 0.001), 99 * KiB);
  EXPECT_EQ(bytes_in(0, "MB", 0.001), 0);
  EXPECT_EQ(bytes_in(1.02, "Kbyte/block", 0.01), 1024);
  EXPECT_EQ(bytes_in(2.114, "Kbyte/block", 0.01), 2114);  // An exact size is left alone.
  EXPECT_EQ(bytes_in(1, "furlong", 1), std::nullopt);
}

TEST(FormatMemory, RoundsDown) {
  EXPECT_EQ(format_memory((2 * GiB) - 1), "1.99Gi");
  EXPECT_EQ(format_memory(600 * MiB), "600Mi");
  EXPECT_EQ(format_memory(KiB), "1Ki");
  EXPECT_EQ(format_memory(100), "100 bytes");
}

}  // namespace
}  // namespace infill::test
