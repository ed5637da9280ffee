#pragma once

#include "control/accounts/secret_sealer.hpp"
#include "store/records.hpp"

namespace space::control {

// A caller's Idempotency-Key, and the route that it came with.
struct RequestKey {
  std::string scope;
  std::string key;
  Duration lifetime = 24h;
  std::string traceparent;  // Of the request, if it is traced.
};

// Calls `make`, which returns what to remember, unless this key has made something already.
// Returns that either way. Being inside one write, concurrent requests get one result.
// Throws Code::idempotency_conflict if the key came with a different `request` before.
std::string run_once(store::Records& records, const OrgId& org, const RequestKey& key,
                     const json::value& request, const std::function<std::string()>& make);

// What to give `run_once` in place of a request that holds variables. `run_once` stores a plain
// hash, against which anyone with a copy of the database could test guesses of their values.
json::value keyed_request(const SecretSealer& sealer, const json::value& request);
// Changes a key that was stored for a request as it is, so that it matches the concealed request.
void convert_to_keyed(const SecretSealer& sealer, store::IdempotencyKey& key);

// The same as `run_once`, for a change that is done at once. `change` returns the id of what it has
// changed.
Receipt run_once_with_receipt(store::Records& records, const OrgId& org, const RequestKey& key,
                              const json::value& request, Receipt kind,
                              const std::function<std::string()>& change);

}  // namespace space::control
