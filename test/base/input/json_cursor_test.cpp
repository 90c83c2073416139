#include "base/input/json_cursor.hpp"

#include <gmock/gmock.h>

#include "test/support/files.hpp"

namespace infill::test {
namespace {

TEST(JsonCursor, ReplacesEachByteThatIsNotUtf8) {
  const TempFolder folder;
  InputFile input(folder.write("json", "[\"\u00E9 \xFF\xE2\x82 \xED\xA0\x80 \U0001F600\"]"));
  JsonCursor cursor(input);
  EXPECT_EQ(cursor.skip(), "[\"\u00E9 ??? ??? \U0001F600\"]");
  EXPECT_EQ(cursor.repairs(), 6);
}

}  // namespace
}  // namespace infill::test
