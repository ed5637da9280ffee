#include "server/installation.hpp"

#include <vector>

#include "base/crypto.hpp"
#include "control/sandboxes/variables_upgrade.hpp"
#include "server/data_dir.hpp"
#include "server/egress_setup.hpp"

namespace space::server {

namespace {

std::vector<KeyId> key_ids(const std::vector<std::string>& texts) {
  std::vector<KeyId> ids;
  for (const std::string& text : texts) {
    // The message leaves out the text, because the user may have passed the secret key instead of
    // its id.
    if (!KeyId::is_valid(text))
      throw Error(Code::invalid_argument,
                  "--federation-key takes the id of a key, which is a UUID");
    ids.push_back(KeyId::parse(text));
  }
  return ids;
}

// Returns the SQLite file's path or the PostgreSQL URL. Throws if the data folder's records are in
// the other kind of database: with the wrong database, every sandbox in the folder would look like
// an orphan and be deleted.
std::string database_location(const fs::path& data_dir, const std::string& url) {
  if (url.empty() && (fs::exists(data_dir / Installation::kMovedFile) ||
                      !Installation::cluster_id_of(data_dir).empty()))
    throw Error(Code::failed_precondition, "the records of ", data_dir,
                " are in PostgreSQL: set --database-url");
  if (url.empty()) return data_dir / Installation::kDatabaseFile;
  if (fs::exists(data_dir / Installation::kDatabaseFile))
    throw Error(
        Code::failed_precondition, data_dir,
        " has its records in SQLite: leave out --database-url, or run `space migrate` first");
  if (url.starts_with('/'))
    throw Error(Code::invalid_argument, "--database-url takes a postgresql:// URL, and no path");
  return url;
}

}  // namespace

Installation::Installation(fs::path folder, const ServerOptions& given)
    : data_dir(std::move(folder)),
      options(given),
      location(database_location(data_dir, given.database_url)),
      sealer(open_secret_sealer(given.egress, data_dir)),
      accounts(store, key_ids(given.federation_keys)) {}

std::string Installation::cluster_id_of(const fs::path& data_dir) {
  return read_file_or_empty(data_dir / "cluster-id");
}

void Installation::claim_folder() const {
  replace_file(data_dir / "cluster-id", accounts.cluster().id);
}

Task<> Installation::open() {
  constexpr const char* kFirstKey = "first key";
  root = co_await authority("root-ca.pem");
  // This must follow `authority`, which fails if our credentials key is not the shared database's
  // key. Otherwise the variables could be encrypted with the wrong key.
  co_await offload([this] { control::encrypt_stored_variables(location, sealer); });
  std::string known = Contact::saved_token(data_dir);
  const bool is_shared = !options.database_url.empty();
  if (is_shared)
    known =
        co_await secret_store.get(kFirstKey, [&] { return known.empty() ? new_secret() : known; });
  first_key = co_await accounts.bootstrap(known, options.console_password);
  if (is_shared && first_key != known) co_await secret_store.put(kFirstKey, first_key);
}

Task<http::Certificate> Installation::authority(std::string name) {
  const fs::path file = data_dir / name;
  if (options.database_url.empty()) co_return open_root_certificate(file);
  const auto first = [&] {
    return (fs::exists(file) ? open_root_certificate(file) : make_root_certificate(file))
        .private_pem();
  };
  co_return http::Certificate::from_pem(co_await secret_store.get(name, first));
}

control::CoreSettings Installation::core_settings(std::vector<int64_t> own_ports) const {
  return {egress_settings(options.egress), options.quota, options.queue_limit,
          options.images.retention, gateway_settings(options.egress, std::move(own_ports))};
}

}  // namespace space::server
