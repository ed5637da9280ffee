#include "node/api/callbacks.hpp"

#include "base/crypto.hpp"

namespace space::node {

std::string proof_of(std::string_view token, std::string_view nonce,
                     std::string_view authority_pem) {
  return to_hex(hmac_sha256(token, cat(nonce, '\0', authority_pem)));
}

}  // namespace space::node
