#include "base/text.hpp"

#include <array>

#include <gmock/gmock.h>

namespace infill::test {
namespace {

TEST(ValidUtf8, KeepsValidTextAndReplacesTheRest) {
  EXPECT_EQ(valid_utf8("caf\u00E9 \U0001F600"), "caf\u00E9 \U0001F600");
  // These are Latin-1, a cut-off character, a lone continuation, an overlong NUL and a surrogate.
  for (const std::string bad : {"\xE9", "\xE2\x82", "\x9B", "\xC0\x80", "\xED\xA0\x80"}) {
    EXPECT_EQ(valid_utf8("a" + bad + "z"), "a\uFFFDz");
    EXPECT_EQ(valid_utf8("a" + bad), "a\uFFFD");
  }
}

TEST(Printable, ReplacesControlsAndInvalidBytes) {
  EXPECT_EQ(printable("a\n\x1B\x7Fz"), "a???z");
  EXPECT_EQ(printable("a\xC2\x80\xC2\x9B\xC2\x9Fz"), "a???z");  // U+0080, U+009B and U+009F.
  EXPECT_EQ(printable("a\u202Ez\u202C \u2066z\u2069"), "a?z? ?z?");
  EXPECT_EQ(printable("a\u061C\u200F\u2028z"), "a???z");
  EXPECT_EQ(printable("a\x9Bz"), "a\uFFFDz");
  EXPECT_EQ(printable("\u00A0\u00E9\u05D0\u202F\u4E2D"), "\u00A0\u00E9\u05D0\u202F\u4E2D");
}

TEST(Printable, CutsBetweenCharacters) {
  EXPECT_EQ(printable("ééééé", 5), "ééééé");
  EXPECT_EQ(printable("éééééé", 5), "éé...");
  EXPECT_EQ(printable("", 0), "");
}

TEST(UnknownName, SuggestsOnlyANameThatIsNear) {
  constexpr std::array<std::string_view, 2> known = {"memory", "rate"};
  EXPECT_EQ(unknown_name("key", "Memroy", known),
            R"(unknown key "Memroy"; did you mean "memory"? Choose from: memory, rate)");
  EXPECT_EQ(unknown_name("key", "xyz", known), R"(unknown key "xyz". Choose from: memory, rate)");
}

}  // namespace
}  // namespace infill::test
