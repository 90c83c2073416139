// Tests that NVIDIA's libraries are found where pip puts them.

#include "base/process/shared_library.hpp"

#include <gmock/gmock.h>

#include "test/support/files.hpp"
#include "test/support/test_cupti.hpp"

namespace infill::test {
namespace {

// Puts a library where a wheel would, under a name that no installed toolkit can supply. The file
// is a link to the test driver, which is sure to load.
void install_wheel(const TempFolder& environment, const std::string& folder, const char* name) {
  Dl_info driver{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "cuInit"), &driver), 0);
  const auto lib = environment / ("lib/python3.12/site-packages/nvidia/" + folder + "/lib");
  std::filesystem::create_directories(lib);
  std::filesystem::create_symlink(std::filesystem::absolute(driver.dli_fname), lib / name);
}

TEST(SharedLibrary, IsFoundInTheWheelsOfTheActiveEnvironment) {
  const TempFolder environment;
  install_wheel(environment, "cu13", "libin_a_wheel.so.13");
  install_wheel(environment, "cublas", "libin_a_wheel.so.12");
  EXPECT_EQ(open_cuda_library("libin_a_wheel.so.13"), nullptr);
  EXPECT_THAT(loader_error(), testing::HasSubstr("libin_a_wheel.so.13"));

  const ScopedVariable active("VIRTUAL_ENV", (environment / "").c_str());
  EXPECT_NE(open_cuda_library("libin_a_wheel.so.13"), nullptr);
  EXPECT_NE(open_cuda_library("libin_a_wheel.so.12"), nullptr);
}

}  // namespace
}  // namespace infill::test
