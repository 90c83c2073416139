#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "packer/demand.hpp"
#include "packer/ranking.hpp"
#include "packer/settings.hpp"
#include "packer/tenant_config.hpp"

namespace infill {

/// Of a tenant's unfinished requests. Times are those alone, less the segments that have finished.
struct Backlog {
  Duration time{};
  Duration oldest_time{};
  Duration oldest_arrival{};
  Duration newest_arrival{};
};

/// What a policy sees of a tenant.
struct TenantView {
  TenantConfig config{};
  bool present = false;  ///< Otherwise its index is free, and it has no work.

  /// The steps not yet launched of its oldest such request. A closure is one step.
  std::span<const Demand> pending{};
  Duration pending_time{};
  Duration arrival{};          ///< Of that request.
  std::uint64_t sequence = 0;  ///< Its place among all tenants' submissions.

  int in_flight = 0;     ///< Segments launched and not finished.
  bool issuing = false;  ///< A closure of its own is still putting work on the stream.
  bool ready = false;    ///< Something is pending, and may be launched now.

  Backlog backlog{};

  [[nodiscard]] bool is_busy() const noexcept { return !pending.empty() || in_flight > 0; }
};

using Tenants = std::span<const TenantView>;

/// Launch the first `steps` pending steps of a ready tenant, whole pieces, as one segment. With no
/// steps: launch nothing, and ask again when something changes, or at `retry_at`.
struct Decision {
  TenantId tenant = 0;
  std::size_t steps = 0;
  /// The part of each SM to which elastic kernels shrink. At 1 they keep their natural grid.
  float room = 1;
  bool narrow = false;  ///< On the tenant's narrow lane, if that is safe.
  Duration retry_at = Duration::max();
};

/// Decides what runs when. A deterministic state machine, with no clock, thread, I/O or CUDA.
/// Once tenants are seated it allocates nothing, and takes little longer with more of them.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Whether it is named after a system whose published policy it renders. Reports say so.
  [[nodiscard]] virtual bool is_rendering() const noexcept { return false; }

  /// Graphs are cut ahead of time into pieces of this length: the shortest segment that it wants.
  [[nodiscard]] virtual Duration piece_length() const noexcept { return Duration::max(); }

  /// May give narrow lanes to tenants that are about to join together. Those that have one keep it.
  virtual void partition_sms(std::span<TenantConfig> /*joining*/,
                             const Hardware& /*hardware*/) const {}

  /// What `--tune` tries in place of its present settings.
  [[nodiscard]] virtual std::vector<Knob> knobs(std::span<const TenantConfig> /*tenants*/,
                                                const Hardware& /*hardware*/) const {
    return {};
  }

  /// A tenant has joined or left. Returns a lane for every index.
  [[nodiscard]] virtual std::vector<Lane> set_tenants(Tenants tenants,
                                                      const Hardware& hardware) = 0;

  /// The view of one tenant has changed.
  virtual void update(Tenants tenants, TenantId id) = 0;

  /// Asked until it launches nothing. The dispatcher carries out every decision.
  [[nodiscard]] virtual Decision decide(Tenants tenants, Duration now) = 0;

  /// The tenant's oldest segment has finished. An `update` follows.
  virtual void finished(TenantId /*id*/, Duration /*now*/) {}
};

/// In the order in which reports show them.
[[nodiscard]] std::span<const std::string_view> policy_names();

/// From a name, and any settings after it: "xsched:depth=4".
/// @throws InputError listing the known names or settings.
[[nodiscard]] std::unique_ptr<Policy> make_policy(std::string_view text);

}  // namespace infill
