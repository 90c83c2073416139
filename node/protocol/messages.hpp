#pragma once

#include <cstdint>

#include "node/protocol/terms.hpp"

// What is said over the daemon's socket. Each message is one packet, and some carry a descriptor.

namespace infill::node {

/// Change this with any change to these messages or to pages.hpp.
inline constexpr std::uint32_t protocol_version = 0x1F110001;

/// A `Hello` is the first message on every connection.
struct Hello {
  enum class Kind : std::uint32_t {
    admit = 1,  ///< `infill run` is about to become the program. It may send a lifeline.
    join,       ///< A process has begun to use a GPU. It sends its `Slot`.
    bypass,     ///< A process has started the driver without going through the proxy.
    status,     ///< `infill top` asks what is going on.
  };

  std::uint32_t version = protocol_version;
  Kind kind = Kind::status;
  Terms terms{};
  /// For `join`, the GPU. For `admit`, the GPU on which to guarantee the memory, if any.
  GpuId gpu{};
  Bytes gpu_memory = 0;
  // These two are numbers, since a `bool` may hold no other value than 0 or 1.
  std::uint32_t is_test_driver = 0;  ///< If it is, no figure says anything about a card.
  /// Whether a keeper sends this `admit` for a program that runs already. See run/keeper.hpp.
  std::uint32_t is_repeated = 0;
};

/// After `join`, a client's only message is this byte. It asks the daemon to read the slot now.
inline constexpr char nudge = 'n';

/// A `Notice` is any message from the daemon.
struct Notice {
  enum class Kind : std::uint32_t {
    refused = 1,  ///< `text` gives the reason. This kind stays the same in every version.
    admitted,     ///< `text` gives the tenant's name, which the daemon has made unique.
    joined,       ///< It carries the client's `Orders`.
    flag,         ///< It carries the `Slot` of the client `id`, whose flag belongs at `position`.
    status,       ///< It carries a file of JSON.
    replaced,     ///< The admitted program has become another `infill run`, and so another tenant.
  };

  Kind kind = Kind::refused;
  std::uint32_t position = 0;
  std::uint32_t id = 0;
  Text<1012> text{};
};

}  // namespace infill::node
