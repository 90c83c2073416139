#pragma once

#include <filesystem>

#include "base/process/descriptor.hpp"
#include "base/process/subprocess.hpp"
#include "node/protocol/messages.hpp"

// A guarantee must hold while none of the tenant's processes is a client, as while a server is
// still starting. Two things see to that.
//
// The *lifeline* is a pipe whose writing end the program and its descendants inherit. The daemon
// keeps the guarantee while that is open or the program lives, so a launcher may exit and leave its
// server running. A process closes its copy once it has joined as a client.
//
// The *keeper* is a small process that lives as long. It has the tenant admitted by each new
// daemon.

namespace infill::node {

/// Makes the lifeline, names its writing end in `environment`, and returns its reading end.
[[nodiscard]] Descriptor make_lifeline(Environment& environment);

/// Starts the keeper of this process's tenant, as `infill keeper`. `connection` is the one
/// on which the tenant was admitted, if it was.
void start_keeper(const Hello& hello, const std::filesystem::path& socket,
                  const Descriptor& lifeline, const Descriptor& connection,
                  Environment environment);

/// Does the keeper's work, until the tenant has ended.
void run_keeper(const std::filesystem::path& socket);

}  // namespace infill::node
