#include "profiler/cards/device_file.hpp"

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/errors.hpp"
#include "base/input/input_file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/profile/profile_file.hpp"

namespace infill {
namespace {

constexpr const char* device_marker = "infill_device";
constexpr int device_format = 1;

[[noreturn]] void refuse(std::string_view why) {
  throw InputError(
      fmt::format("it is not a usable device file: {}. Make one with `infill calibrate -o`", why));
}

double number_in(const ParsedJson& object, const char* key, double least, double most) {
  const auto value = object.at(key).get<double>();
  if (value < least || value > most)
    refuse(fmt::format("{} is not from {} to {}", key, least, most));
  return value;
}

DeviceFile decode_device(const ParsedJson& json) {
  if (!json.contains(device_marker)) refuse(fmt::format("it has no \"{}\"", device_marker));
  if (const double format = number_in(json, device_marker, 1, 1e9); format > device_format) {
    throw InputError(fmt::format(
        "it is a device file of format {}, and this infill reads formats up to {}. Upgrade infill",
        format, device_format));
  }
  const std::optional<GpuSpec> gpu = parse_gpu(json.at("device").dump());
  if (!gpu) refuse("\"device\" does not describe a supported card");
  DeviceFile device{.gpu = *gpu};
  auto& [source, conditions, sm_bandwidth] = device.calibration;
  source = json.at("source") == "measured" ? "measured" : "test-driver";
  for (const auto& [key, cost] : cost_fields) {
    conditions.costs.*cost =
        std::chrono::round<Duration>(Micros(number_in(json.at("costs_us"), key, 0.001, 1e6)));
  }
  conditions.interference = number_in(json, "interference", 0, 100);
  sm_bandwidth = number_in(json, "sm_bandwidth", 0.01, 100);
  for (const ParsedJson& curve : json.at("scaling")) {
    device.curves.push_back({curve.at("workload"), {}});
    for (const ParsedJson& point : curve.at("points")) {
      device.curves.back().points.push_back({static_cast<int>(number_in(point, "sms", 1, gpu->sms)),
                                             Micros(number_in(point, "duration_us", 0, 1e12))});
    }
  }
  for (const ParsedJson& pair : json.at("pairs")) {
    device.pairs.push_back({pair.at("workload"), pair.at("beside"), pair.at("slowdown")});
    if (!pair.at("predicted").is_null())
      device.pairs.back().predicted = pair.at("predicted").get<double>();
  }
  for (const ParsedJson& profile : json.value("profiles", ParsedJson::array()))
    device.profiles.push_back(parse_profile(profile.dump()));
  return device;
}

}  // namespace

ScalingConstants Calibration::scaling() const noexcept {
  ScalingConstants constants;
  constants.streaming_bytes_per_cycle *= sm_bandwidth;
  constants.general_bytes_per_cycle *= sm_bandwidth;
  return constants;
}

DeviceFile find_device(const std::string& name, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / name;
  try {
    return {.gpu = find_gpu(name)};
  } catch (const InputError&) {
    std::error_code ignored;
    if (name.find_first_of("./") == std::string::npos && !is_regular_file(path, ignored)) throw;
  }
  return with_context(path, [&] {
    try {
      return decode_device(ParsedJson::parse(InputFile(path).whole()));
    } catch (const ParsedJson::exception& error) {
      const std::string_view message = error.what();
      refuse(printable(message.substr(message.find("] ") + 2)));
    }
  });
}

std::string serialize_device(const DeviceFile& device) {
  const auto& [source, conditions, sm_bandwidth] = device.calibration;
  Json json = {{device_marker, device_format},
               {"format", 1},
               {"warnings", Json::array()},
               {"source", source},
               {"device", Json::parse(serialize_gpu(device.gpu))},
               {"costs_us", Json::object()},
               {"interference", conditions.interference},
               {"sm_bandwidth", sm_bandwidth},
               {"scaling", Json::array()},
               {"pairs", Json::array()}};
  for (const auto& [key, cost] : cost_fields)
    json["costs_us"][key] = Micros(conditions.costs.*cost).count();
  for (const DeviceFile::Curve& curve : device.curves) {
    Json points = Json::array();
    for (const auto& [sms, time] : curve.points)
      points.push_back({{"sms", sms}, {"duration_us", time.count()}});
    json["scaling"].push_back({{"workload", curve.workload}, {"points", points}});
  }
  for (const auto& [workload, beside, slowdown, predicted] : device.pairs) {
    json["pairs"].push_back({{"workload", workload},
                             {"beside", beside},
                             {"slowdown", slowdown},
                             {"predicted", predicted ? Json(*predicted) : Json()}});
  }
  for (const Profile& profile : device.profiles)
    json["profiles"].push_back(Json::parse(serialize_profile(profile)));
  if (!device.profiles.empty())
    json["warnings"].push_back("interference and sm_bandwidth have not been fitted yet");
  return json.dump(2) + "\n";
}

}  // namespace infill
