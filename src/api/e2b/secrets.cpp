#include <optional>
#include <vector>

#include "api/e2b/common.hpp"

namespace space::api::e2b {

namespace {

json::value secret_view(const Credential& secret) {
  return json::object{{"secretID", secret.id.str()},
                      {"name", secret.spec.name.value_or("")},
                      {"currentVersion", secret.spec.version.value_or(1)},
                      {"metadata", to_json(secret.spec.metadata.value_or(Environment{}))},
                      {"createdAt", time_view(secret.created_at)},
                      {"updatedAt", time_view(secret.updated_at)}};
}

Task<std::vector<Credential>> secrets_of(const ApiCall& call) {
  std::vector<Credential> found = co_await call.services.credentials.list(call.caller.org());
  std::erase_if(found, [](const Credential& credential) {
    return !control::SecretSealer::can_be_referenced(credential, credential.spec.name.value_or(""));
  });
  co_return found;
}

Task<Credential> secret_named(const ApiCall& call, std::string id_or_name) {
  for (const Credential& secret : co_await secrets_of(call)) {
    if (secret.id.str() == id_or_name || secret.spec.name == id_or_name) co_return secret;
  }
  throw Error(Code::not_found, "there is no secret ", quote(id_or_name));
}

std::optional<Environment> parse_secret_metadata(const Field& field) {
  auto metadata = field.optional<Environment>();
  check_count(field.path(), to_text(to_json(metadata)).size(), 8192, "bytes");
  return metadata;
}

Task<> create_secret(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  if (request["randomizedPlaceholder"].value_or(false))
    throw invalid_field("randomizedPlaceholder", "is not supported by this server");
  CredentialSpec spec{.name = request["name"].as<std::string>(),
                      .metadata = parse_secret_metadata(request["metadata"])};
  const CredentialId id = co_await call.services.credentials.create(
      call.caller.org(), new_uuid(), std::move(spec), request["value"].as<std::string>());
  const Credential secret = co_await secret_named(call, id.str());
  co_await call.reply(201, secret_view(secret));
}

Task<> list_secrets(ApiCall& call) {
  const auto [limit, after] = page_of(call.http);
  std::vector<Credential> found = co_await secrets_of(call);
  std::erase_if(found, [&](const Credential& secret) { return after.has_passed(secret); });
  co_await reply_page(call, found, limit, secret_view);
}

Task<> get_secret(ApiCall& call) {
  const Credential secret = co_await secret_named(call, call.http.parameter("secret"));
  co_await call.reply(200, secret_view(secret));
}

Task<> update_secret(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  Credential secret = co_await secret_named(call, call.http.parameter("secret"));
  secret = co_await call.services.credentials.rotate(secret.org_id, secret.id,
                                                     request["value"].as<std::string>(),
                                                     parse_secret_metadata(request["metadata"]));
  co_await call.reply(200, secret_view(secret));
}

Task<> delete_secret(ApiCall& call) {
  const Credential secret = co_await secret_named(call, call.http.parameter("secret"));
  co_await call.services.credentials.remove(secret.org_id, secret.id);
  co_await call.http.respond({204});
}

}  // namespace

void add_secret_routes(Routes& routes) {
  routes.add("GET", "/secrets", list_secrets);
  routes.add("POST", "/secrets", create_secret);
  routes.add("GET", "/secrets/{secret}", get_secret);
  routes.add("POST", "/secrets/{secret}", update_secret);
  routes.add("DELETE", "/secrets/{secret}", delete_secret);
}

}  // namespace space::api::e2b
