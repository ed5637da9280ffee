#include "control/accounts/secret_store.hpp"

#include <optional>

#include "base/crypto.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr const char* kJoinToken = "join token";

}  // namespace

Task<std::string> SecretStore::get(std::string name, std::function<std::string()> make) {
  std::optional<std::string> sealed =
      co_await store_.read([&](Records& records) { return records.settings.find(name); });
  if (!sealed) {
    sealed = co_await store_.write([&](Records& records) {
      if (!records.settings.find(name))
        records.settings.save(name, sealer_.seal_setting(name, make()));
      return records.settings.find(name);
    });
  }
  if (auto value = sealer_.unseal_setting(name, sealed.value())) co_return std::move(*value);
  throw Error(
      Code::failed_precondition,
      "--credentials-key-file does not hold the key of this database: every server needs the same");
}

Task<> SecretStore::put(std::string name, std::string value) {
  co_await store_.write(
      [&](Records& records) { records.settings.save(name, sealer_.seal_setting(name, value)); });
}

Task<std::string> SecretStore::join_token() { return get(kJoinToken, new_secret); }

Task<std::string> SecretStore::replace_join_token(std::string token) {
  // The token must be long, because anyone who can reach a controller can test guesses offline.
  constexpr size_t kMinTokenLength = 32;
  if (token.empty()) token = new_secret();
  if (token.size() < kMinTokenLength)
    throw Error(Code::invalid_argument, "SPACE_JOIN_TOKEN must have at least ", kMinTokenLength,
                " characters");
  co_await put(kJoinToken, token);
  co_return token;
}

}  // namespace space::control
