#include "test/kernels/ptxas_report.hpp"

#include <fstream>

namespace infill::test {
namespace {

// Returns the number before `unit`, such as 40 in "Used 40 registers", or 0 if the line lacks the
// unit.
int number_before(const std::string& line, const std::string& unit) {
  const auto end = line.find(" " + unit);
  return end == std::string::npos ? 0 : std::stoi(line.substr(line.rfind(' ', end - 1)));
}

std::map<std::string, CompiledKernel> read_reports() {
  std::map<std::string, CompiledKernel> kernels;
  for (const char* const stem : {"module.fatbin", "thrust_plugin.o"}) {
    std::ifstream report(std::string(PTXAS_REPORTS) + "/" + stem + ".ptxas");
    std::string name;
    for (std::string line; std::getline(report, line);) {
      if (line.find("Compiling entry function") != std::string::npos) {
        const auto begin = line.find('\'') + 1;
        name = line.substr(begin, line.find('\'', begin) - begin);
        if (!line.ends_with("'sm_90'")) name.clear();  // The built-in profiles describe an H100.
      } else if (!name.empty() && line.find(": Used ") != std::string::npos) {
        kernels[name] = {number_before(line, "registers"), number_before(line, "bytes smem")};
      }
    }
  }
  return kernels;
}

}  // namespace

const std::map<std::string, CompiledKernel>& compiled_kernels() {
  static const auto kernels = read_reports();
  return kernels;
}

}  // namespace infill::test
