#pragma once

#include "control/accounts/secret_sealer.hpp"
#include "store/records.hpp"

namespace space::control {

// A caller's Idempotency-Key. `scope` is the route that the request was sent to.
struct RequestKey {
  std::string scope;
  std::string key;
  Duration lifetime = 24h;
  std::string traceparent;  // The request's trace context, or empty if it is not traced.
};

// Makes a request idempotent. On a key's first use, calls `make`, and stores and returns its
// result. On a repeat, returns the stored result. Because this runs inside one write transaction,
// concurrent requests get the same result. Throws Code::idempotency_conflict if the key was used
// before with a different `request`.
std::string run_once(store::Records& records, const OrgId& org, const RequestKey& key,
                     const json::value& request, const std::function<std::string()>& make);

// Returns a keyed hash of `request`, to pass to `run_once` in place of a request that holds
// environment variables. `run_once` stores a plain hash, against which anyone with a copy of the
// database could test guesses of their values.
json::value keyed_request(const SecretSealer& sealer, const json::value& request);
// Converts a key that was stored for a plain request, so that it matches the `keyed_request` of the
// same request.
void convert_to_keyed(const SecretSealer& sealer, store::IdempotencyKey& key);

// Like `run_once`, for a change that is complete when its transaction commits. `change` returns the
// id of what it has changed. `kind` supplies the verb and the target type of the receipt.
Receipt run_once_with_receipt(store::Records& records, const OrgId& org, const RequestKey& key,
                              const json::value& request, Receipt kind,
                              const std::function<std::string()>& change);

}  // namespace space::control
