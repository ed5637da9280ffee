#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {
namespace {

CredentialSpec parse_credential(const Field& request) {
  const auto provider = request["provider"].as<std::string>();
  if (provider == "aws_secrets_manager")
    throw Error(Code::forbidden,
                "the provider aws_secrets_manager is not offered: use inline or file");
  if (provider != "inline" && provider != "file")
    throw request["provider"].wrong_shape("inline or file");
  request.reject_unknown_keys({"provider", "request_id", "secret", "file", "name", "scheme",
                               "username", "hosts", "header_name"});
  const auto scheme = parse_enum<CredentialScheme>(request["scheme"].value_or(std::string{"raw"}));
  if (!scheme) throw request["scheme"].wrong_shape("raw, bearer or basic");
  CredentialSpec spec{
      .provider = provider == "file" ? CredentialProvider::file : CredentialProvider::stored,
      .name = request["name"].optional<std::string>(),
      .file = request["file"].optional<std::string>(),
      .scheme = *scheme,
      .username = request["username"].value_or(std::string{})};
  for (const Field& host : request["hosts"].items_if_any())
    spec.hosts.push_back(parse_domain(host));
  if (request["header_name"]) spec.header_name = parse_header_name(request["header_name"]);
  return spec;
}

json::value credential_view(const Credential& credential) {
  const CredentialSpec& spec = credential.spec;
  return json::object{{"credential_reference_id", credential.id.str()},
                      {"provider", spec.provider == CredentialProvider::file ? "file" : "inline"},
                      {"name", to_json(spec.name)},
                      {"file", to_json(spec.file)},
                      {"scheme", name_of(spec.scheme)},
                      {"username", spec.username},
                      {"hosts", to_json(spec.hosts)},
                      {"header_name", spec.header_name},
                      {"created_at", time_view(credential.created_at)},
                      {"updated_at", time_view(credential.updated_at)}};
}

Task<> create_credential(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  CredentialSpec spec = parse_credential(request);
  const CredentialId id = co_await call.services.credentials.create(
      call.caller.org(), request["request_id"].as<std::string>(), std::move(spec),
      request["secret"].optional<std::string>());
  const json::object view{{"credential_reference_id", id.str()}};
  co_await call.reply(201, view);
}

Task<> list_credentials(ApiCall& call) {
  const Pager pager = call.pager("credentials");
  std::vector<Credential> found = co_await call.services.credentials.list(call.caller.org());
  co_await call.http.respond(newest_first_page(pager, std::move(found), credential_view));
}

Task<> rotate_credential(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"secret"});
  const Credential credential = co_await call.services.credentials.rotate(
      call.caller.org(), call.id<CredentialId>("credential"), request["secret"].as<std::string>());
  co_await call.reply(200, credential_view(credential));
}

Task<> delete_credential(ApiCall& call) {
  co_await call.services.credentials.remove(call.caller.org(), call.id<CredentialId>("credential"));
  co_await call.http.respond({204});
}

}  // namespace

void add_credential_routes(Routes& routes) {
  routes.add("GET", "/credential-references", list_credentials,
             {"listCredentialReferences", "List credentials, without their secrets", "", 200,
              "Page<Credential>"});
  routes.add(
      "POST", "/credential-references", create_credential,
      {"unstableRegisterCredentialReference", "Store a credential that guests can use and not see",
       "CreateCredential", 201, "CredentialReference"});
  routes.add("POST", "/credential-references/{credential}:rotate", rotate_credential,
             {"rotateCredentialReference", "Replace a credential's secret", "RotateCredential", 200,
              "Credential"});
  routes.add(
      "DELETE", "/credential-references/{credential}", delete_credential,
      {"unstableDeleteCredentialReference", "Delete a credential that no sandbox uses", "", 204});
}

}  // namespace space::api::native
