#include "oci/host_settings.hpp"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <set>

#include "base/field.hpp"
#include "oci/http_client.hpp"

namespace space::oci {

namespace {

using TomlView = toml::node_view<const toml::node>;

std::set<fs::path> files_in(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator{folder, missing}, fs::directory_iterator{}};
}

std::vector<TomlView> items_of(TomlView list) {
  std::vector<TomlView> items;
  if (const toml::array* array = list.as_array()) {
    for (const toml::node& item : *array) items.emplace_back(item);
  }
  return items;
}

// Returns registries.conf and then the files that override it.
std::vector<toml::table> read_registries_conf(const fs::path& etc) {
  std::vector<fs::path> files{etc / "containers/registries.conf"};
  for (const fs::path& file : files_in(etc / "containers/registries.conf.d")) {
    if (file.extension() == ".conf") files.push_back(file);
  }
  std::vector<toml::table> tables;
  for (const fs::path& file : files) {
    try {
      if (fs::exists(file)) tables.push_back(toml::parse(read_file(file)));
    } catch (const toml::parse_error& error) {
      throw Error(Code::failed_precondition, file, ':', error.source().begin.line, ": ",
                  error.description());
    }
  }
  return tables;
}

// The longer of two scopes is the more exact, and any name is more exact than a wildcard.
std::pair<bool, size_t> exactness(std::string_view scope) {
  return {!scope.empty() && !scope.starts_with('*'), scope.size()};
}

// Returns whether the file's first format, which has only lists of names, lists the image.
bool is_listed(const std::vector<toml::table>& tables, const char* list, const Reference& image) {
  return std::ranges::any_of(tables, [&](const toml::table& table) {
    return std::ranges::any_of(items_of(table["registries"][list]["registries"]), [&](auto scope) {
      return image.is_within(scope.value_or(std::string{}));
    });
  });
}

Endpoint relocate(const Reference& image, const std::string& prefix, TomlView place) {
  Endpoint endpoint{image, place["insecure"].value_or(false)};
  if (const auto location = place["location"].value_or(std::string{}); !location.empty()) {
    const size_t replaced = prefix.starts_with('*') ? image.registry.size() : prefix.size();
    endpoint.reference = Reference::parse(location + image.text().substr(replaced));
  }
  // As with Docker, a registry on this machine needs no TLS.
  endpoint.is_insecure |= is_localhost(endpoint.reference.registry);
  return endpoint;
}

}  // namespace

std::vector<Endpoint> endpoints_for(const Reference& image, const fs::path& etc) {
  const std::vector<toml::table> tables = read_registries_conf(etc);
  TomlView chosen;
  std::string prefix;
  for (const toml::table& table : tables) {
    for (const TomlView entry : items_of(table["registry"])) {
      const auto scope = entry["prefix"].value_or(entry["location"].value_or(std::string{}));
      if (image.is_within(scope) && exactness(scope) >= exactness(prefix))
        std::tie(chosen, prefix) = std::tie(entry, scope);
    }
  }
  if (chosen["blocked"].value_or(false) || is_listed(tables, "block", image))
    throw Error(Code::forbidden, "the host's registries.conf blocks ", image.text());

  const bool is_digest_only = chosen["mirror-by-digest-only"].value_or(false);
  const std::string_view unsuitable = image.has_digest() ? "tag-only" : "digest-only";
  std::vector<Endpoint> endpoints;
  for (const TomlView mirror : items_of(chosen["mirror"])) {
    if (mirror["pull-from-mirror"].value_or(std::string{is_digest_only ? "digest-only" : "all"}) !=
        unsuitable)
      endpoints.push_back(relocate(image, prefix, mirror));
  }
  endpoints.push_back(relocate(image, prefix, chosen));
  endpoints.back().is_insecure |= is_listed(tables, "insecure", image);
  return endpoints;
}

void require_accepted(const Reference& image, const fs::path& etc) {
  const fs::path file = etc / "containers/policy.json";
  if (!fs::exists(file)) return;
  const json::value document = parse_json(read_file(file), file.native());
  const Field policy{document, "policy.json"};
  const Field scopes = policy["transports"]["docker"];
  std::optional<std::string> chosen;
  for (const std::string& scope : scopes ? scopes.keys() : std::vector<std::string>{}) {
    if ((scope.empty() || image.is_within(scope)) &&
        (!chosen || exactness(scope) > exactness(*chosen)))
      chosen = scope;
  }
  for (const Field& requirement : (chosen ? scopes[*chosen] : policy["default"]).items()) {
    if (const auto type = requirement["type"].as<std::string>(); type != "insecureAcceptAnything")
      throw Error(
          Code::forbidden, "the host's policy.json ",
          type == "reject" ? "rejects " : "wants a signature, which imports do not check, for ",
          image.text());
  }
}

Certificates certificates_for(const std::string& registry, const fs::path& etc) {
  Certificates found;
  const auto trust = [&](const fs::path& file) {
    found.authorities += read_file_or_empty(file) + '\n';
  };
  for (const char* folder : {"containers/certs.d", "docker/certs.d"}) {
    for (const fs::path& file : files_in(etc / folder / registry)) {
      if (file.extension() == ".crt") trust(file);
      if (file.extension() != ".cert") continue;
      found.client_certificate = file;
      found.client_key = fs::path{file}.replace_extension(".key");
    }
  }
  const std::string folders = first_variable({"SSL_CERT_DIR"});
  for (const std::string_view folder : split(folders, ':'))
    std::ranges::for_each(files_in(folder), trust);
  if (const std::string bundle = first_variable({"SSL_CERT_FILE"}); !bundle.empty()) {
    trust(bundle);
  } else if (!found.authorities.empty()) {
    trust(etc / "ssl/certs/ca-certificates.crt");
  }
  return found;
}

}  // namespace space::oci
