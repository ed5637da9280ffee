#include "cli/framework/settings_file.hpp"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "cli/framework/input.hpp"
#include "cli/framework/suggestion.hpp"

namespace space::cli {
namespace {

using Entries = std::map<std::string, SettingsFile::Entry>;

std::string as_flag_value(const toml::node& node, const std::string& location) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* number = node.as_integer()) return cat(number->get());
  if (const auto* number = node.as_floating_point()) return cat(number->get());
  throw Error(Code::invalid_argument, location,
              ": a value is a string, a number, true or false, or a list of those");
}

// Adds the table's values to `into` under their flag names. The name of a nested table becomes a
// prefix of its keys.
void flatten_table(const toml::table& table, const std::string& prefix, const fs::path& file,
                   Entries& into) {
  for (const auto& [name, node] : table) {
    std::string key = prefix + to_lower(name.str());
    std::ranges::replace(key, '_', '-');
    if (const toml::table* inner = node.as_table()) {
      flatten_table(*inner, key + '-', file, into);
      continue;
    }
    SettingsFile::Entry entry{cat(file, ':', node.source().begin.line)};
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list)
        entry.values.push_back(as_flag_value(item, entry.location));
    } else {
      entry.values.push_back(as_flag_value(node, entry.location));
    }
    if (const auto [earlier, is_new] = into.emplace(key, entry); !is_new)
      throw Error(Code::invalid_argument, entry.location, ": ", quote(key), " is also set at ",
                  earlier->second.location);
  }
}

toml::table parse_settings(const fs::path& path) {
  const std::string text = read_text_file(path);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(Code::invalid_argument, path, ':', error.source().begin.line, ": ",
                error.description());
  }
}

}  // namespace

SettingsFile::SettingsFile(const fs::path& path, const std::vector<std::string>& known) {
  flatten_table(parse_settings(path), "", path, entries_);
  for (const auto& [key, entry] : entries_) {
    if (std::ranges::find(known, key) == known.end())
      throw Error(Code::invalid_argument, entry.location, ": there is no setting ", quote(key),
                  suggestion(key, known));
  }
}

const SettingsFile::Entry* SettingsFile::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace space::cli
