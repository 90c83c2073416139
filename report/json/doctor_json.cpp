#include "report/json/doctor_json.hpp"

#include "report/json/document.hpp"

namespace infill {

void print_doctor_json(const Diagnosis& diagnosis) {
  Json gpus = Json::array();
  for (const GpuSpec& gpu : diagnosis.gpus) gpus.push_back(encode_gpu(gpu));
  Json checks = Json::array();
  for (const auto& [name, ok, detail] : diagnosis.checks) {
    checks.push_back({{"name", name}, {"ok", ok}, {"detail", detail}});
  }
  print_document({{"version", INFILL_VERSION},
                  {"commands",
                   {{"profile", true},
                    {"predict", true},
                    {"record", diagnosis.can_record},
                    {"bench", diagnosis.can_run}}},
                  {"devices", gpus},
                  {"checks", checks}},
                 {});
}

}  // namespace infill
