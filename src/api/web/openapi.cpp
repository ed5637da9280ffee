#include "api/web/openapi.hpp"

#include "api/errors.hpp"
#include "api/web/assets.hpp"
#include "api/web/code_samples.hpp"

namespace space::api::web {
namespace {

constexpr std::string_view kComponents = "#/components/";

json::object object_with(std::string_view key, json::value value) {
  json::object object;
  object[key] = std::move(value);
  return object;
}

json::array servers_at(const std::vector<std::string>& urls) {
  json::array servers;
  for (const std::string& url : urls) servers.push_back(object_with("url", json::value(url)));
  return servers;
}

const char* tier_name(Tier tier) {
  if (tier == Tier::supported) return "m1-supported";
  return tier == Tier::incubating ? "incubating" : "incubating-hidden";
}

// Builds one OpenAPI document. It copies from components.json only the components that the added
// operations refer to, directly or indirectly.
class OpenApiBuilder {
 public:
  OpenApiBuilder(std::string_view title, const std::vector<std::string>& servers) {
    root_["openapi"] = "3.1.0";
    root_["info"] = {
        {"title", title}, {"version", "1"}, {"description", definitions_.at("description")}};
    root_["servers"] = servers_at(servers);
  }

  json::object& add(const CatalogueEntry& entry, const std::string& pattern) {
    const RouteDoc& doc = entry.doc;
    json::object operation{{"operationId", doc.id},
                           {"summary", doc.summary},
                           {"tags", json::array(1, json::value(entry.section))},
                           {"x-space-m1-status", tier_name(doc.tier)},
                           {"security", security_of(entry.auth)}};
    json::array parameters;
    const std::string path = name_parameters(pattern, parameters);
    add_input(doc, operation, parameters);
    operation["parameters"] = std::move(parameters);
    const std::string whole_path = pattern == entry.path ? entry.prefixes[0] + path : path;
    operation["x-codeSamples"] = json::array(
        1, json::object{{"lang", "Shell"},
                        {"source", curl_sample(entry, whole_path, operation, definitions_)}});
    const char* error = entry.auth == AuthMethod::attachment               ? "DataPlaneError"
                        : has_plain_errors(entry.prefixes[0] + entry.path) ? "PlainError"
                                                                           : "Error";
    json::object& responses = operation["responses"].emplace_object();
    responses[cat(doc.status)] = response(doc.summary, doc.outputs);
    if (!doc.no_content.empty()) responses["204"] = response(doc.no_content, "");
    responses["4XX"] = response("The request is refused, and the message says why", error);
    responses["5XX"] = response("The server cannot do it now", error);
    json::object& methods = paths_.emplace(path, json::object{}).first->value().as_object();
    return methods[entry.method == "*" ? "get" : to_lower(entry.method)].emplace_object() =
               std::move(operation);
  }

  json::value finish() && {
    root_["paths"] = std::move(paths_);
    root_["components"] = std::move(components_);
    return std::move(root_);
  }

 private:
  // Returns a $ref to a component, and copies the component into the document on its first use.
  json::value refer_to(std::string_view kind, std::string_view name) {
    const json::value* part = definitions_.at(kind).as_object().if_contains(name);
    if (part == nullptr) throw Error(Code::internal, "components.json has no ", kind, '/', name);
    if (components_.emplace(kind, json::object{})
            .first->value()
            .as_object()
            .emplace(name, *part)
            .second)
      follow_references(*part);
    return object_with("$ref", json::value(cat(kComponents, kind, '/', name)));
  }

  void follow_references(const json::value& value) {
    if (const json::array* items = value.if_array()) {
      for (const json::value& item : *items) follow_references(item);
    } else if (const json::object* members = value.if_object()) {
      for (const auto& member : *members) follow_references(member.value());
    } else if (value.is_string() && value.get_string().starts_with(kComponents)) {
      const auto steps = split(value.get_string(), '/');
      refer_to(steps.at(2), steps.at(3));
    }
  }

  json::array security_of(AuthMethod auth) {
    json::array choices;
    const auto offer = [&](const char* scheme) {
      refer_to("securitySchemes", scheme);
      choices.push_back(object_with(scheme, json::array{}));
    };
    if (auth == AuthMethod::account) offer("apiKey");
    if (auth == AuthMethod::attachment) offer("dataPlaneToken");
    if (auth == AuthMethod::attachment) offer("dataPlaneWebSocketProtocol");
    return choices;
  }

  // Converts a router pattern to an OpenAPI path, and appends its path parameters to `parameters`.
  // "{sandbox}" becomes "{sandbox_id}", the name of "path.sandbox" in components.json.
  std::string name_parameters(std::string_view pattern, json::array& parameters) {
    std::string path;
    for (const std::string_view segment : split(pattern, '/')) {
      if (segment == "*") break;
      if (!segment.starts_with('{')) {
        path += cat('/', segment);
        continue;
      }
      const size_t close = segment.find('}');
      const std::string key = cat("path.", segment.substr(1, close - 1));
      parameters.push_back(refer_to("parameters", key));
      path += cat("/{", definitions_.at("parameters").at(key).at("name").as_string(),
                  segment.substr(close));
    }
    return path;
  }

  void add_input(const RouteDoc& doc, json::object& operation, json::array& parameters) {
    const std::string words =
        doc.inputs + (doc.outputs.starts_with("Page<") ? " limit cursor" : "");
    for (std::string_view word : split(words, ' ')) {
      if (definitions_.at("parameters").as_object().contains(word)) {
        parameters.push_back(refer_to("parameters", word));
        continue;
      }
      const bool is_optional = word.ends_with('?');
      if (is_optional) word.remove_suffix(1);
      operation["requestBody"] = {{"required", !is_optional}, {"content", content_of(word)}};
    }
  }

  json::object response(std::string_view description, std::string_view words) {
    json::object view{{"description", description}};
    if (!words.empty()) view["content"] = content_of(words);
    return view;
  }

  json::object content_of(std::string_view words) {
    json::object content;
    for (const std::string_view word : split(words, ' ')) {
      if (word.starts_with("Events<")) {
        content["text/event-stream"] = {
            {"schema", object_with("type", "string")},
            {"x-space-sse-event-data-schema", schema_of(word.substr(7, word.size() - 8))}};
      } else if (word.find('/') != std::string_view::npos) {
        content[word] = object_with("schema", refer_to("schemas", "Bytes"));
      } else {
        content["application/json"] = object_with("schema", schema_of(word));
      }
    }
    return content;
  }

  json::value schema_of(std::string_view word) {
    if (word.ends_with("[]"))
      return json::object{{"type", "array"}, {"items", schema_of(word.substr(0, word.size() - 2))}};
    if (!word.starts_with("Page<")) return refer_to("schemas", word);
    json::value page = definitions_.at("schemas").at("Page");
    page.at("properties").at("data") = schema_of(cat(word.substr(5, word.size() - 6), "[]"));
    return page;
  }

  json::value definitions_ =
      parse_json(asset("src/api/web/components.json").value(), "components.json");
  json::object root_;
  json::object paths_;
  json::object components_;
};

}  // namespace

json::value native_document(const Catalogue& catalogue, Tier tier,
                            const std::string& data_plane_url) {
  OpenApiBuilder document{"SPACE API", {"/v1", "/api/v1"}};
  for (const CatalogueEntry& entry : catalogue) {
    if (entry.surface != Surface::native || entry.doc.id.empty() || entry.doc.tier > tier) continue;
    json::object& operation = document.add(entry, entry.path);
    if (entry.auth == AuthMethod::attachment)
      operation["servers"] = servers_at({data_plane_url + "/v1"});
  }
  return std::move(document).finish();
}

json::value admin_document(const Catalogue& catalogue) {
  OpenApiBuilder document{"SPACE admin API", {"/"}};
  for (const CatalogueEntry& entry : catalogue) {
    if ((entry.surface == Surface::admin || entry.surface == Surface::auth) &&
        !entry.doc.id.empty())
      document.add(entry, entry.prefixes[0] + entry.path);
  }
  return std::move(document).finish();
}

}  // namespace space::api::web
