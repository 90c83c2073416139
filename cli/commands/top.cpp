#include "cli/commands/commands.hpp"
#include "node/run/paths.hpp"
#include "node/run/requests.hpp"
#include "report/json/document.hpp"
#include "report/pages/top_page.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {

int top_command(const Options& options) {
  const Json status = node::ask_status(node::socket_path());
  const auto warnings = status.at("warnings").get<std::vector<std::string>>();
  print_warnings(warnings);
  if (options.json) {
    print_document(status, warnings);
  } else {
    print_top_page(status);
  }
  return 0;
}

}  // namespace infill::cli
