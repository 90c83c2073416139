#include "planner/export/yaml.hpp"

#include <algorithm>

#include <yaml-cpp/emitter.h>

namespace infill {
namespace {

// Every string is quoted or in a block, or else a tenant called "no" or "1e3" would change its
// type.
void emit_text(YAML::Emitter& yaml, const std::string& text) {
  const bool is_plain_file =
      text.ends_with('\n') && !text.ends_with("\n\n") && text.front() > ' ' &&
      std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); });
  if (is_plain_file) {
    // The last line end is left out, because a YAML reader adds one to a block.
    yaml << YAML::Literal << text.substr(0, text.size() - 1);
  } else {
    yaml << YAML::DoubleQuoted << text;
  }
}

void emit(YAML::Emitter& yaml, const Json& value) {
  if (value.is_object()) {
    yaml << YAML::BeginMap;
    for (const auto& member : value.items())
      emit(yaml << YAML::Key << member.key() << YAML::Value, member.value());
    yaml << YAML::EndMap;
  } else if (value.is_array()) {
    if (value.empty() || value[0].is_primitive()) yaml << YAML::Flow;
    yaml << YAML::BeginSeq;
    for (const Json& item : value) {
      // A block cannot stand in a list on one line.
      if (item.is_string()) {
        yaml << YAML::DoubleQuoted << item.get<std::string>();
      } else {
        emit(yaml, item);
      }
    }
    yaml << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(yaml, value.get<std::string>());
  } else if (value.is_boolean()) {
    yaml << value.get<bool>();
  } else {
    yaml << value.get<std::int64_t>();
  }
}

}  // namespace

FolderEntry yaml_file(std::string name, std::span<const Json> documents) {
  YAML::Emitter yaml;
  yaml.SetOutputCharset(YAML::EscapeNonAscii);
  for (const Json& document : documents) emit(yaml << YAML::BeginDoc, document);
  return {std::move(name), OutputKind::any, std::string(yaml.c_str()) + "\n"};
}

Json metadata_of(const std::string& name) {
  return {{"name", name}, {"labels", {{"app.kubernetes.io/managed-by", "infill"}}}};
}

Json config_map(const std::string& name, const std::map<std::string, std::string>& texts) {
  return {{"apiVersion", "v1"},
          {"kind", "ConfigMap"},
          {"metadata", metadata_of(name)},
          {"data", texts}};
}

}  // namespace infill
