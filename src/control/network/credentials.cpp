#include "control/network/credentials.hpp"

#include "control/idempotency.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr size_t kMaxCredentials = 1000;

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 128 && name[0] != '.' && is_alphanumeric_or(name, "._-");
}

// Refuses the usual slips of pasting a token, which a site would answer only with a bare 401. The
// messages do not repeat the secret.
void check_pasted(const CredentialSpec& spec, std::string_view secret) {
  if (spec.scheme == CredentialScheme::raw && spec.hosts.empty()) return;
  secret = without_bom(secret);
  secret = secret.substr(0, secret.find_last_not_of("\r\n") + 1);
  if (has_control_characters(trim(secret))) return;  // Sealing refuses it.
  const std::string first_word = to_lower(trim(secret).substr(0, trim(secret).find(' ')));
  if (spec.scheme != CredentialScheme::raw && trim(secret).find(' ') != std::string::npos &&
      (first_word == "bearer" || first_word == "basic" || first_word == "token" ||
       first_word == "authorization:"))
    throw invalid_field("secret", "begins with ", quote(first_word),
                        ", and SPACE adds the scheme itself: give only the token");
  if (secret != trim(secret))
    throw invalid_field("secret", "has stray space at its start or its end");
  if (spec.scheme == CredentialScheme::bearer &&
      std::ranges::any_of(secret, [](unsigned char c) { return c <= ' ' || c > '~'; }))
    throw invalid_field("secret",
                        "has stray space, or a character outside ASCII, which no bearer token has");
}

Credential require(Records& records, const OrgId& org, const CredentialId& id) {
  if (auto credential = records.credentials.find(org, id)) return *credential;
  throw Error(Code::not_found, "there is no credential reference ", id);
}

}  // namespace

void Credentials::validate(const OrgId& org, const CredentialSpec& spec, bool has_secret) const {
  const char* plain = "must be up to 128 letters, digits and ._-, with no dot first";
  const bool is_file = spec.provider == CredentialProvider::file;
  if (is_file && (org != managing_org_ || !sealer_.has_folder()))
    throw Error(
        Code::forbidden,
        "the provider file is for the managing organisation, on a server with --credentials-dir");
  if (is_file == has_secret)
    throw invalid_field("secret", is_file ? "does not go with the provider file" : "is required");
  if (is_file != spec.file.has_value())
    throw invalid_field("file", is_file ? "is required" : "does not go with the provider inline");
  if (spec.file && !is_plain_name(*spec.file)) throw invalid_field("file", plain);
  if (spec.name && !is_plain_name(*spec.name)) throw invalid_field("name", plain);
  check_text("username", spec.username, 256);
  if (spec.username.find(':') != std::string::npos)
    throw invalid_field("username", "must not hold a colon");
  check_count("hosts", spec.hosts.size(), 16, "entries");
}

Task<CredentialId> Credentials::create(OrgId org, std::string request_id, CredentialSpec spec,
                                       std::optional<std::string> secret) {
  constexpr Duration kForever = 100 * 365 * 24h;
  validate(org, spec, secret.has_value());
  check_text("request_id", request_id, 1024);
  if (request_id.empty()) throw invalid_field("request_id", "must not be empty");
  Credential credential{.id = CredentialId::generate(),
                        .org_id = org,
                        .spec = spec,
                        .created_at = now(),
                        .updated_at = now()};
  if (secret) check_pasted(spec, *secret);
  if (secret) credential.sealed_secret = sealer_.seal(credential.id, *secret);
  const json::array request{to_json(spec), sealer_.fingerprint(secret.value_or(""))};
  const RequestKey key{"POST /credential-references", request_id, kForever};

  const std::string id = co_await store_.write([&](Records& records) {
    return run_once(records, org, key, request, [&] {
      const std::vector<Credential> others = records.credentials.list(org);
      if (others.size() >= kMaxCredentials)
        throw Error(Code::conflict, "the organisation has ", kMaxCredentials,
                    " credential references, which is the limit");
      if (spec.name && std::ranges::any_of(others, [&](const Credential& other) {
            return other.spec.name == spec.name;
          }))
        throw Error(Code::conflict, "there is a credential named ", quote(*spec.name),
                    " already: rotate or delete it");
      records.credentials.save(credential);
      return credential.id.str();
    });
  });
  co_return CredentialId::parse(id);
}

Task<CredentialId> Credentials::store_header_value(OrgId org, std::string text) {
  const auto id = CredentialId::parse(
      uuid_of_compact('c', 'c' + sealer_.fingerprint(cat(org, text)).substr(0, 32)).value());
  const Credential credential{id, org, {.is_implicit = true}, sealer_.seal(id, text), now(), now()};
  co_await store_.write([&](Records& records) {
    const std::vector<Credential> others = records.credentials.list(org);
    SecretSealer::substitute_secrets(text, [&](const std::string& name) {
      if (std::ranges::none_of(others, [&](const Credential& other) {
            return SecretSealer::can_be_referenced(other, name);
          }))
        throw Error(Code::invalid_argument, "there is no secret ", quote(name));
      return name;
    });
    records.credentials.save(credential);
  });
  co_return id;
}

Task<std::vector<Credential>> Credentials::list(OrgId org) {
  return store_.read(
      [org = std::move(org)](Records& records) { return records.credentials.list(org); });
}

Task<Credential> Credentials::rotate(OrgId org, CredentialId id, std::string secret,
                                     std::optional<std::map<std::string, std::string>> metadata) {
  const std::string sealed = sealer_.seal(id, secret);
  Credential rotated = co_await store_.write([&](Records& records) {
    Credential credential = require(records, org, id);
    if (credential.spec.provider == CredentialProvider::file)
      throw Error(Code::failed_precondition, "this credential is read from a file: change that");
    check_pasted(credential.spec, secret);
    credential.sealed_secret = sealed;
    credential.spec.version = credential.spec.version.value_or(1) + 1;
    if (metadata) credential.spec.metadata = metadata;
    credential.updated_at = now();
    records.credentials.save(credential);
    return credential;
  });
  co_await egress_.refresh_all();
  co_return rotated;
}

Task<> Credentials::remove(OrgId org, CredentialId id) {
  co_await store_.write([&](Records& records) {
    const Credential credential = require(records, org, id);
    if (const auto user = records.credentials.find_dependent(credential))
      throw Error(Code::failed_precondition, "the network policy of ", *user,
                  " names this credential");
    records.credentials.remove(credential);
  });
  // An implicit credential that is still in use may have referred to the removed one.
  co_await egress_.refresh_all();
}

}  // namespace space::control
