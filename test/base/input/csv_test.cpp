#include "base/input/csv.hpp"

#include <gmock/gmock.h>

#include "test/support/files.hpp"

namespace infill::test {
namespace {

class Csv : public testing::Test {
 protected:
  using Rows = std::vector<std::vector<std::string>>;

  // Reads a table that has a column "id". A row whose first cell is "bad" fails with its line.
  Rows read(const std::string& text) {
    InputFile input(folder_.write("table", text));
    std::optional<CsvReader> table = CsvReader::find_header(input, "id");
    Rows rows;
    while (table && table->next()) {
      if (table->text(0) == "bad") table->fail("bad");
      table->require_cells(table->header().size());
      rows.emplace_back();
      for (std::size_t i = 0; i < table->header().size(); ++i)
        rows.back().emplace_back(table->text(i));
    }
    return rows;
  }

  std::string refusal(const std::string& text) {
    return error_of([&] { return read(text); });
  }

 private:
  TempFolder folder_;
};

TEST_F(Csv, ReadsAnyDelimiterAndLineEnd) {
  for (const std::string mark : {",", ";", "\t", "|", " , ", ",\u00A0"}) {
    for (const char* end : {"\n", "\r\n", "\r"}) {
      std::string text = "My id";
      for (const auto& [left, right] :
           {std::pair("id", "name"), {"1", "\"a\""}, {"", "b"}, {"3", ""}})
        text.append(end).append(left).append(mark).append(right);
      EXPECT_EQ(read(text), (Rows{{"1", "a"}, {"", "b"}, {"3", ""}})) << text;
    }
  }
}

TEST_F(Csv, ReadsQuotedCells) {
  EXPECT_EQ(read("id,name\n1,\"a, \"\"b\"\"\"\n2, \"c\r\n\nd\" \n3,\"\""),
            (Rows{{"1", "a, \"b\""}, {"2", "c\r\n\nd"}, {"3", ""}}));
  EXPECT_EQ(read("id,\"long\nname\"\n1,a\n"), (Rows{{"1", "a"}}));
}

TEST_F(Csv, SkipsMessagesWithStrayQuotes) {
  for (const std::string note :
       {"==WARNING== a 5\" disk", "==ERROR== in a, \"b\" is missing", "\"x\" was not found",
        R"("x" "y")", "# a \"b", "id,name", ",", ""}) {
    EXPECT_EQ(read("id,name\n1,a\n" + note + "\n2,\"b\"\n"), (Rows{{"1", "a"}, {"2", "b"}}))
        << note;
  }
}

TEST_F(Csv, KeepsAStrayQuoteWithinItsCell) {
  EXPECT_EQ(read("id,a,b\n1,5\" disk,\"c,d\"\n2,\"x\" y,\n3,\"c,d\",e \"f\"\n"),
            (Rows{{"1", "5\" disk", "c,d"}, {"2", "x y", ""}, {"3", "c,d", "e \"f\""}}));
}

TEST_F(Csv, ErrorsNameTheLineOnWhichTheRowStarts) {
  EXPECT_EQ(refusal("title\n\nid,name\n1,\"a\nb\"\n\nbad,\"c\nd\"\n"), "line 7: bad");
  EXPECT_EQ(refusal("title\r\nid,name\r\n\r\nbad,c"), "line 4: bad");
  EXPECT_EQ(refusal("title\rid,name\r\rbad,c"), "line 4: bad");
}

TEST_F(Csv, RefusesAFileThatIsCutOff) {
  for (const std::string end : {"\"", "\"a", "\"a\"\"", "\"a\n", "\"a\n2,b\n"}) {
    EXPECT_THAT(refusal("id,name\n1," + end),
                testing::StartsWith("line 2: it is cut off inside a quoted cell"))
        << end;
  }
  EXPECT_THAT(refusal("id,name\n1,a\n2"), testing::StartsWith("line 3: the row ends early"));
}

TEST_F(Csv, RefusesARowOfTooManyCells) {
  EXPECT_THAT(refusal("id,name\n" + std::string(100'000, ',')),
              testing::StartsWith("line 2: it has more than the limit"));
}

TEST_F(Csv, ReadsARowThatCrossesTheEndOfTheWindow) {
  // The first window holds 256 KiB, and the padding puts each byte of the next rows at its end.
  for (std::size_t shift = 0; shift < 32; ++shift) {
    const std::string padding((256 * KiB) - 10 - shift, 'x');
    const std::string text = "id,name\r\n1," + padding + "\r\n2,\"a\"\"\u00A0\r\nb\"\r\n";
    EXPECT_TRUE(read(text) == (Rows{{"1", padding}, {"2", "a\" \r\nb"}})) << shift;
    EXPECT_EQ(refusal(text + "bad,c"), "line 5: bad") << shift;
  }
}

}  // namespace
}  // namespace infill::test
