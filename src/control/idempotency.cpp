#include "control/idempotency.hpp"

#include "base/crypto.hpp"

namespace space::control {
namespace {

std::string hash_of(const json::value& request) { return sha256_hex(to_text(request)); }

json::value keyed_hash(const SecretSealer& sealer, const std::string& hash) {
  return to_json(sealer.fingerprint(cat("request", '\0', hash)));
}

}  // namespace

json::value keyed_request(const SecretSealer& sealer, const json::value& request) {
  return keyed_hash(sealer, hash_of(request));
}

void convert_to_keyed(const SecretSealer& sealer, store::IdempotencyKey& key) {
  key.fingerprint = hash_of(keyed_hash(sealer, key.fingerprint));
}

std::string run_once(store::Records& records, const OrgId& org, const RequestKey& key,
                     const json::value& request, const std::function<std::string()>& make) {
  const std::string fingerprint = hash_of(request);
  const auto earlier = records.idempotency.find_key(org, key.scope, key.key);
  if (earlier && earlier->expires_at > now()) {
    if (earlier->fingerprint == fingerprint) return earlier->result;
    throw Error(Code::idempotency_conflict, "the Idempotency-Key ", quote(key.key),
                " was used for a different request");
  }
  // The time is read before `make` runs, so that the key never outlives a result that has the same
  // lifetime.
  const Time expires_at = now() + key.lifetime;
  std::string result = make();
  records.idempotency.save_key(
      store::IdempotencyKey{org, key.scope, key.key, fingerprint, result, expires_at});
  return result;
}

Receipt run_once_with_receipt(store::Records& records, const OrgId& org, const RequestKey& key,
                              const json::value& request, Receipt kind,
                              const std::function<std::string()>& change) {
  const std::string id = run_once(records, org, key, request, [&] {
    const Receipt receipt{OperationId::generate(), org,      kind.verb,
                          kind.target_type,        change(), now()};
    records.idempotency.save_receipt(receipt);
    return receipt.id.str();
  });
  return records.idempotency.find_receipt(org, OperationId::parse(id)).value();
}

}  // namespace space::control
