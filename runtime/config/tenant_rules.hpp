#pragma once

#include <string>
#include <string_view>

#include <infill/tenant_options.hpp>

namespace infill {

/// Returns `tenant "NAME"`, the label with which a message about a tenant begins.
[[nodiscard]] std::string tenant_label(std::string_view name);

/// Checks the options, as far as that is possible without the card and the other tenants.
/// @throws InputError that names the field.
void validate(const TenantOptions& options);

/// Returns the tenant's memory limit with its default applied, or nullopt if it has no limit.
[[nodiscard]] std::optional<Bytes> memory_limit_of(const TenantOptions& options) noexcept;

/// Parses the text of a file of tenants, and loads their profiles. A profile's path is relative to
/// `folder`.
/// @throws InputError that names the line.
[[nodiscard]] std::vector<TenantOptions> parse_tenants(std::string_view text,
                                                       const std::filesystem::path& folder);

}  // namespace infill
