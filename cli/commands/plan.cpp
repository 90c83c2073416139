#include "base/errors.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/plan_options.hpp"
#include "cli/options/scenario_options.hpp"
#include "cli/outputs.hpp"
#include "planner/export/export.hpp"
#include "report/json/plan_json.hpp"
#include "report/pages/plan_page.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

// Loads the workloads for `device` or, if that is null, for the scenario's own card.
Offer offer_of(Scenario scenario, const DeviceFile* device, const Prices& prices,
               const Options& options) {
  if (device != nullptr) {
    scenario.gpu = device->gpu;
    scenario.calibration = device->calibration;
  }
  // Loading gives its warnings again.
  std::erase_if(scenario.warnings,
                [](const Warning& one) { return one.code != Warning::Code::traffic; });
  scenario.needs_whole_card = true;
  load_workloads(scenario, load_options(options));
  // A plan may use several cards, so the tenants' memory need not fit on one.
  drop_warnings(scenario.warnings, Warning::Code::memory_exceeds_card);
  const std::optional<double> price = prices.of(scenario.gpu);
  return {std::move(scenario), price};
}

}  // namespace

int plan_command(const Options& options) {
  PlanOptions plan_options = chosen_plan_options(options);
  const std::vector<DeviceFile> devices = chosen_devices(options);
  const Prices prices(options);
  const Scenario scenario = chosen_scenario(options);
  const OutputRule rule = output_rule(options, scenario.input_files());
  if (!options.export_to.empty()) check_export_folder(options.export_to, rule);
  Outputs outputs(options, rule);

  // One --device says which card the user has, unless another has a price too. Otherwise the cards
  // are compared with the scenario's own.
  const bool is_present = devices.size() == 1 && !prices.names_other_than(devices[0].gpu);
  const Offer present = offer_of(scenario, is_present ? devices.data() : nullptr, prices, options);
  std::vector<Offer> offers;
  offers.reserve(devices.size());
  for (const DeviceFile& device : devices)
    offers.push_back(is_present ? present : offer_of(present.scenario, &device, prices, options));
  if (offers.empty()) offers.push_back(present);
  plan_options.finds_goodput &= present.scenario.expected_requests() > 0;

  Survey survey = survey_cards(std::move(offers), present, plan_options);
  plan_options.progress = {};  // This clears the progress bar.
  Plan& plan = survey.plans[0];
  const ModePlan& chosen = plan.chosen(plan_options);
  if (!chosen.placement) throw InputError("--mode: " + chosen.reason);
  if (options.goodput && !plan_options.finds_goodput)
    plan.scenario.warn(Warning::Code::ignored_option,
                       "--goodput: no tenant has a rate to multiply, so there is none");
  Export exported;
  if (!options.export_to.empty())
    exported = export_plan(plan, *chosen.mode, plan_options, options.export_to, rule);
  for (const std::string& warning : exported.warnings)
    plan.scenario.warn(Warning::Code::exported, warning);

  print_warnings(texts_of(plan.scenario.warnings));
  outputs.show(plan_page(survey, options.currency, *chosen.mode, exported.files),
               [&] { print_plan_json(survey, options.currency, exported.files); });
  return 0;
}

}  // namespace infill::cli
