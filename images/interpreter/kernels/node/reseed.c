// A Node addon that gives OpenSSL's generator new entropy, for which Node has no call. Without it,
// the copies of a snapshot would draw the same bytes from `crypto`, and the same TLS keys.
#include <node_api.h>

#include <openssl/rand.h>

static napi_value reseed(napi_env env, napi_callback_info info) {
  if (RAND_poll() != 1) napi_throw_error(env, NULL, "OpenSSL could not reseed");
  return NULL;
}

NAPI_MODULE_INIT() {
  napi_value function = NULL;
  napi_create_function(env, "reseed", NAPI_AUTO_LENGTH, reseed, NULL, &function);
  return function;
}
