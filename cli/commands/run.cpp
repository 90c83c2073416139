#include <cmath>
#include <random>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "node/run/keeper.hpp"
#include "node/run/paths.hpp"
#include "node/run/preload.hpp"
#include "node/run/requests.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

void set_text(node::Text<257>& field, const char* option, const std::string& text) {
  if (text == "--") throw InputError(fmt::format("{}: its value is missing before --", option));
  if (text.empty() || text.size() >= field.size() || valid_utf8(text) != text)
    throw InputError(fmt::format("{}: give UTF-8 text of 1 to {} bytes", option, field.size() - 1));
  field = {};
  text.copy(field.data(), text.size());
}

node::Terms terms_of(const Options& options) {
  std::random_device random;
  node::Terms terms{.id = (std::uint64_t{random()} << 32U) | random()};
  const std::string program = std::filesystem::path(options.program.front()).filename();
  set_text(terms.name, "--name",
           options.name.value_or(program.empty() ? "program" : printable(program, 60)));
  if (options.group) set_text(terms.group, "--group", *options.group);
  if (options.p99)
    terms.target = with_context("--p99", [&] { return parse_duration(*options.p99); });
  const double weight = options.weight.value_or(1);
  if (!(weight >= 1e-6 && weight <= 1e6))
    throw InputError("--weight: give a number from 0.000001 to 1000000, like 2");
  terms.weight_millionths = std::llround(weight * 1e6);
  const auto size_of = [](const char* option, const std::optional<std::string>& text,
                          Bytes otherwise) {
    return text ? with_context(option, [&] { return parse_memory(*text); }) : otherwise;
  };
  terms.guarantee = size_of("--memory", options.guarantee, 0);
  terms.limit = size_of("--memory-limit", options.memory_limit, terms.guarantee);
  if (terms.limit < terms.guarantee) {
    throw InputError(fmt::format("--memory-limit: it is below --memory. Give at least {}",
                                 format_memory(terms.guarantee)));
  }
  return terms;
}

// Asks the daemon to admit the tenant. The program runs even without a daemon, and joins the next
// one.
node::Admission join_node(const Options& options, const node::Hello& hello,
                          const Descriptor& lifeline, const std::filesystem::path& socket,
                          const Environment& for_daemon) {
  try {
    node::Admission admission = node::admit(hello, lifeline, socket, for_daemon);
    if (options.name && admission.name != *options.name) {
      print_warnings({fmt::format(R"(another tenant is called "{}", so this one is "{}")",
                                  printable(*options.name), printable(admission.name))});
    }
    return admission;
  } catch (const node::NoDaemonError& error) {
    print_warnings(
        {fmt::format("{}. The program runs ungated, and with no guarantee, until it can "
                     "join a daemon",
                     error.what())});
    return {"", Descriptor()};
  }
}

}  // namespace

// This process becomes the program, so signals, the terminal and the exit code are the program's
// own.
int run_command(const Options& options) {
  const node::Terms terms = terms_of(options);
  const std::filesystem::path socket = node::socket_path();
  if (terms.has_target() && (options.weight || options.group))
    print_warnings(
        {"--weight and --group divide only batch work's time, which --p99 is no part of"});
  // The environment is copied first, because starting the driver sets a variable.
  Environment plain = current_environment();
  // Inside another `infill run`, this process leaves that tenant.
  node::remove_proxy(plain);
  node::close_lifeline();
  Environment environment = plain;
  try {
    node::preload_proxy(environment, terms, socket);
  } catch (const NoGpuError& error) {
    print_warnings({fmt::format("{}. The program runs unmanaged", error.what())});
    become(options.program, plain);
  }
  node::Hello hello{.kind = node::Hello::Kind::admit, .terms = terms};
  Descriptor lifeline;
  try {
    if (terms.guarantee > 0) {
      node::name_first_gpu(hello);
      lifeline = node::make_lifeline(environment);
    }
  } catch (const NoGpuError& error) {
    print_warnings({fmt::format("{}, so no memory is guaranteed yet", error.what())});
  }
  const node::Admission admission = join_node(options, hello, lifeline, socket, plain);
  // The tenant keeps the name that it was given, whatever the order in which a new daemon meets it.
  if (!admission.name.empty() && admission.name.size() < terms.name.size()) {
    set_text(hello.terms.name, "--name", admission.name);
    environment[node::name_variable] = admission.name;
  }
  if (lifeline.is_open()) node::start_keeper(hello, socket, lifeline, admission.connection, plain);
  become(options.program, environment);
}

int keeper_command(const Options& /*options*/) {
  node::run_keeper(node::socket_path());
  return 0;
}

}  // namespace infill::cli
