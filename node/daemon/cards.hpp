#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include <infill/units.hpp>

#include "node/daemon/nvml.hpp"

namespace infill::node {

/// `Cards` asks NVML about the node's GPUs, and changes nothing. Without NVML it knows of none.
class Cards {
 public:
  struct Card {
    int index = 0;  ///< The number that nvidia-smi and dcgm-exporter give it.
    nvml::Device device = nullptr;
  };
  struct Reading {
    Bytes free = 0;
    /// Each compute process, with its memory if that is known.
    std::map<pid_t, std::optional<Bytes>> processes{};
  };

  Cards();

  /// Returns the whole cards by their `GpuId`. MIG instances are not among them.
  [[nodiscard]] const std::map<std::string, Card>& all() const noexcept { return cards_; }

  /// Returns nullopt if NVML does not know the GPU, or does not answer.
  [[nodiscard]] std::optional<Reading> read(const std::string& id) const;

 private:
  Nvml nvml_;
  std::map<std::string, Card> cards_;
};

}  // namespace infill::node
