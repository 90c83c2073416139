#include <gtest/gtest.h>

#include "test/support/files.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace infill::test {
namespace {

TEST(Fuzzer, PastFindingsStayFixed) {
  int inputs = 0;
  for (const auto& entry : std::filesystem::directory_iterator("test/fuzz/findings")) {
    const std::string bytes = read_text(entry.path());
    EXPECT_NO_THROW(
        LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))
        << entry.path();
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace infill::test
