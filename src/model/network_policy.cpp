#include "model/network_policy.hpp"

#include <set>

#include "model/limits.hpp"
#include "model/recording.hpp"

namespace space {
namespace {

bool parse_choice(const Field& field, std::string_view yes, std::string_view no) {
  const auto word = field.as<std::string>();
  if (word != yes && word != no) throw field.wrong_shape(cat(quote(yes), " or ", quote(no)));
  return word == yes;
}

std::string parse_path_prefix(const Field& field) {
  const auto prefix = field.as<std::string>();
  check_text(field.path(), prefix, 2048);
  const std::string closed = prefix.ends_with('/') ? prefix : prefix + '/';
  const auto contains = [&](const char* text) { return closed.find(text) != std::string::npos; };
  if (!prefix.starts_with('/') || prefix.find_first_of("\\?#% ") != std::string::npos ||
      has_control_characters(prefix) || contains("//") || contains("/./") || contains("/../")) {
    throw invalid_field(field.path(),
                        "must begin with /, and hold no \\ ? # %, and no empty, . or .. segment");
  }
  return prefix;
}

CredentialRule parse_rule(const Field& field) {
  field.reject_unknown_keys(
      {"rule_id", "destination", "supported_http_methods", "credential_header_bindings"});
  const Field destination = field["destination"];
  destination.reject_unknown_keys({"exact_host", "port", "path_prefix"});
  CredentialRule rule{.id = field["rule_id"].as<std::string>(),
                      .host = parse_domain(destination["exact_host"]),
                      .port = destination["port"].value_or(int64_t{443}),
                      .path_prefix = destination["path_prefix"]
                                         ? parse_path_prefix(destination["path_prefix"])
                                         : ""};
  check_text(field["rule_id"].path(), rule.id, 128);
  check_range(destination["port"].path(), rule.port, 1, 65535);
  for (const Field& item : field["supported_http_methods"].items()) {
    const std::string& method = rule.methods.emplace_back(item.as<std::string>());
    if (method.empty() || method.size() > 32 ||
        method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != std::string::npos)
      throw invalid_field(item.path(), quote(method), " is not an HTTP method in capitals");
  }
  const Field bindings = field["credential_header_bindings"];
  for (const Field& item : bindings.items()) {
    item.reject_unknown_keys({"header_name", "credential_reference_id"});
    const Field reference = item["credential_reference_id"];
    if (!CredentialId::is_valid(reference.as<std::string>()))
      throw invalid_field(reference.path(), "is not a UUID");
    if (!rule.headers
             .emplace(parse_header_name(item["header_name"]),
                      CredentialId::parse(reference.as<std::string>()))
             .second)
      throw invalid_field(item["header_name"].path(), "is bound twice");
  }
  if (rule.methods.empty())
    throw invalid_field(field["supported_http_methods"].path(), "must not be empty");
  if (rule.headers.empty()) throw invalid_field(bindings.path(), "must not be empty");
  check_count(bindings.path(), rule.headers.size(), 8, "entries");
  return rule;
}

json::value rule_document(const CredentialRule& rule) {
  json::object destination{{"exact_host", rule.host}, {"port", rule.port}};
  if (!rule.path_prefix.empty()) destination["path_prefix"] = rule.path_prefix;
  json::array bindings;
  for (const auto& [name, id] : rule.headers)
    bindings.push_back(json::object{{"header_name", name}, {"credential_reference_id", id.str()}});
  return json::object{{"rule_id", rule.id},
                      {"destination", destination},
                      {"supported_http_methods", to_json(rule.methods)},
                      {"credential_header_bindings", bindings}};
}

// Returns whether `path` might contain a path traversal. The check is deliberately broad, because
// servers differ in which escapes they decode before they resolve a path, and in how many times.
bool may_escape_prefix(std::string_view path) {
  std::string text = to_lower(path);
  for (const auto& [escape, plain] : {std::pair{"%2e", "."}, {"%2f", "/"}, {"%5c", "\\"}}) {
    for (size_t at = 0; (at = text.find(escape, at)) != std::string::npos;)
      text.replace(at, 3, plain);
  }
  const auto contains = [&](const char* part) { return text.find(part) != std::string::npos; };
  return contains("/..") || contains("\\") || contains("%25") || contains("%0") || contains("%u") ||
         contains("%c0") || contains("#");
}

}  // namespace

std::string parse_header_name(const Field& field) {
  constexpr std::array<std::string_view, 13> kRefused{"space-credential",
                                                      "host",
                                                      "connection",
                                                      "content-length",
                                                      "transfer-encoding",
                                                      "te",
                                                      "trailer",
                                                      "upgrade",
                                                      "keep-alive",
                                                      "http2-settings",
                                                      "proxy-authenticate",
                                                      "proxy-authorization",
                                                      "proxy-connection"};
  std::string name = to_lower(field.as<std::string>());
  if (name.empty() || name.size() > 128 || !is_alphanumeric_or(name, "!#$%&'*+-.^_`|~"))
    throw invalid_field(field.path(), quote(name), " is not a header name");
  if (name.starts_with("x-space-") || std::ranges::count(kRefused, name) > 0)
    throw invalid_field(field.path(), quote(name), " cannot carry a credential");
  return name;
}

bool CredentialRule::matches(std::string_view method, std::string_view target) const {
  if (std::ranges::count(methods, method) == 0) return false;
  std::string_view prefix = path_prefix;
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (prefix.empty()) return true;
  const std::string_view path = target.substr(0, target.find('?'));
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/') &&
         !may_escape_prefix(path.substr(prefix.size()));
}

static std::string parse_recording_name(const Field& field) {
  if (!field) return {};
  check_recording_name(field.path(), field.as<std::string>());
  return field.as<std::string>();
}

static NetworkPolicy parse_as_written(const Field& field) {
  field.reject_unknown_keys({"version", "egress", "tls_interception", "tls_interception_exemptions",
                             "network_credential_rules", "record", "replay"});
  if (field["version"].value_or(std::string{"v1"}) != "v1")
    throw field["version"].wrong_shape(R"("v1")");
  NetworkPolicy policy{.exemptions = Destination::parse_all(field["tls_interception_exemptions"],
                                                            Destination::PortField::allowed),
                       .record = parse_recording_name(field["record"]),
                       .replay = parse_recording_name(field["replay"])};
  if (const Field egress = field["egress"]; egress || policy.replay.empty()) {
    egress.reject_unknown_keys({"default_action", "allow", "deny"});
    policy.allows_by_default = parse_choice(egress["default_action"], "allow", "deny");
    policy.allow = Destination::parse_all(egress["allow"]);
    policy.deny = Destination::parse_all(egress["deny"]);
  } else {
    policy.allows_by_default = true;  // Nothing leaves the node during a replay.
  }
  if (const Field interception = field["tls_interception"]) {
    policy.interception = parse_enum<Interception>(interception.as<std::string>());
    if (!policy.interception)
      throw interception.wrong_shape(R"("on", "off" or "credential_hosts")");
  }
  const Field rules = field["network_credential_rules"];
  for (const Field& rule : rules.items_if_any())
    policy.credential_rules.push_back(parse_rule(rule));
  check_count(rules.path(), policy.credential_rules.size(), 64, "entries");
  std::set<CredentialId> references;
  for (const CredentialRule& rule : policy.credential_rules) {
    for (const auto& [header, id] : rule.headers) references.insert(id);
  }
  check_count(rules.path(), references.size(), 16, "credential references");
  if (!policy.record.empty() && !policy.replay.empty())
    throw invalid_field(field["replay"].path(), "cannot go with record");
  for (const char* name : {"record", "replay"}) {
    if (field[name] && policy.interception == Interception::off)
      throw invalid_field(field[name].path(), R"(cannot go with "tls_interception": "off")");
  }
  check_count(field.path(), to_text(policy.document()).size(), 128 * 1024, "bytes");
  return policy;
}

NetworkPolicy NetworkPolicy::parse(const Field& field) {
  NetworkPolicy policy = parse_as_written(field);
  policy.intercept_if_needed();
  if (!policy.credential_rules.empty() && !policy.intercepts())
    throw invalid_field(field["network_credential_rules"].path(),
                        R"(needs "tls_interception": "on")");
  return policy;
}

NetworkPolicy NetworkPolicy::of(const json::value& document) {
  NetworkPolicy policy = parse_as_written(Field{document, "network_policy"});
  if (!policy.interception && policy.restricts_by_name()) policy.interception = Interception::off;
  return policy;
}

bool NetworkPolicy::restricts_by_name() const {
  return std::ranges::any_of(deny, &Destination::is_name) ||
         (!allows_by_default && std::ranges::any_of(allow, &Destination::is_name));
}

void NetworkPolicy::intercept_if_needed() {
  if (interception != Interception::off &&
      (restricts_by_name() || !record.empty() || !replay.empty()))
    interception = Interception::on;
}

bool NetworkPolicy::names(const CredentialId& credential) const {
  for (const CredentialRule& rule : credential_rules) {
    for (const auto& [header, reference] : rule.headers) {
      if (reference == credential) return true;
    }
  }
  return false;
}

json::value NetworkPolicy::document() const {
  json::object object{
      {"version", "v1"},
      {"egress", json::object{{"default_action", allows_by_default ? "allow" : "deny"},
                              {"allow", document_of(allow)},
                              {"deny", document_of(deny)}}}};
  if (interception) object["tls_interception"] = name_of(*interception);
  if (!record.empty()) object["record"] = record;
  if (!replay.empty()) object["replay"] = replay;
  if (!exemptions.empty()) object["tls_interception_exemptions"] = document_of(exemptions);
  json::array rules;
  for (const CredentialRule& rule : credential_rules) rules.push_back(rule_document(rule));
  if (!rules.empty()) object["network_credential_rules"] = std::move(rules);
  return object;
}

}  // namespace space
