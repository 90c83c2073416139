#pragma once

#include <map>
#include <span>
#include <string>

#include "base/json.hpp"
#include "base/output/output_folder.hpp"

namespace infill {

/// Returns a file with one YAML document for each value. Documents are built as `Json`, since
/// YAML::Node cannot tell "1" from 1.
[[nodiscard]] FolderEntry yaml_file(std::string name, std::span<const Json> documents);

/// Returns the metadata of a Kubernetes object, with the label by which a whole export is deleted.
[[nodiscard]] Json metadata_of(const std::string& name);

/// Returns a Kubernetes ConfigMap that holds these texts, by their keys.
[[nodiscard]] Json config_map(const std::string& name,
                              const std::map<std::string, std::string>& texts);

}  // namespace infill
