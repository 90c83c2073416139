#pragma once

#include <string>
#include <string_view>

#include <infill/tenant_options.hpp>

namespace infill {

/// `tenant "NAME"`, to begin a message with.
[[nodiscard]] std::string tenant_label(std::string_view name);

/// Checks all that does not depend on the card or on other tenants.
/// @throws InputError that names the field.
void validate(const TenantOptions& options);

/// `memory_limit`, or its default.
[[nodiscard]] std::optional<Bytes> memory_limit_of(const TenantOptions& options) noexcept;

/// The tenants of a file's text. The paths of profiles start from `folder`.
/// @throws InputError
[[nodiscard]] std::vector<TenantOptions> parse_tenants(std::string_view text,
                                                       const std::filesystem::path& folder);

}  // namespace infill
