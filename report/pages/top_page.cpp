#include "report/pages/top_page.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/formatting.hpp"
#include "report/text/text_page.hpp"

namespace infill {
namespace {

std::string text_cell(const Json& text) {
  return text.is_null() ? "-" : printable(text.get<std::string>(), 40);
}

std::string micros_cell(const Json& time) {
  return time.is_null() ? "-" : format_time(Micros(time.get<double>()));
}

std::string memory_cell(const Json& bytes) {
  return bytes.is_null() || bytes == 0 ? "-" : format_memory(bytes.get<Bytes>());
}

// A GPU that NVML has not numbered goes by the start of its UUID.
std::string gpu_cell(const Json& entry) {
  return entry.at("gpu").is_null() ? text_cell(entry.at("uuid")).substr(0, 12)
                                   : entry.at("gpu").dump();
}

std::string pids_cell(const Json& pids) {
  if (pids.empty()) return "-";
  return pids.front().dump() + (pids.size() > 1 ? fmt::format(" +{}", pids.size() - 1) : "");
}

Row tenant_row(const Json& tenant) {
  const bool is_batch = tenant.at("target_us").is_null();
  const auto batch_seconds = [&](const char* key) {
    return is_batch ? fmt::format("{:.1f} s", tenant.at(key).get<double>()) : "-";
  };
  const Json& memory = tenant.at("memory");
  return {text_cell(tenant.at("name")),
          text_cell(tenant.at("group")),
          gpu_cell(tenant),
          pids_cell(tenant.at("pids")),
          tenant.at("launches").dump(),
          tenant.at("share").is_null() ? "-" : percent(tenant.at("share").get<double>()),
          micros_cell(tenant.at("p99_us")),
          micros_cell(tenant.at("target_us")),
          batch_seconds("held_s"),
          batch_seconds("reclaimed_s"),
          memory_cell(memory.at("used")),
          memory_cell(memory.at("guaranteed")),
          memory_cell(memory.at("limit"))};
}

}  // namespace

void print_top_page(const Json& status) {
  if (status.at("tenants").empty()) {
    fmt::print("No tenants. Start one with `infill run`.\n");
  } else {
    if (status.at("source") == "measured")
      fmt::print("Measured on this node. Batch work's GPU time is estimated from samples.\n\n");
    if (status.at("source") == "test-driver")
      fmt::print("On the test driver: these figures say nothing about a card.\n\n");
    std::vector<Row> rows = {{"tenant", "group", "GPU", "pids", "launches", "share", "burst p99",
                              "target", "held", "reclaimed", "memory", "guaranteed", "limit"}};
    for (const Json& tenant : status.at("tenants")) rows.push_back(tenant_row(tenant));
    print_table(rows, "lllr");
    fmt::print(
        "\nThe p99 is that of GPU bursts. It leaves out the server's own queue, so it is not the "
        "p99 that the server's users see.\n");
  }
  if (status.at("unmanaged").empty()) return;
  fmt::print("\nGPU processes that infill does not manage:\n");
  std::vector<Row> rows = {{"command", "bypassed tenant", "GPU", "pid", "memory"}};
  for (const Json& process : status.at("unmanaged")) {
    rows.push_back({text_cell(process.at("command")), text_cell(process.at("bypassed_tenant")),
                    gpu_cell(process), process.at("pid").dump(),
                    memory_cell(process.at("memory"))});
  }
  print_table(rows, "lllr");
}

}  // namespace infill
