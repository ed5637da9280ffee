// Smart pointers and error handling for OpenSSL.
#pragma once

#include <memory>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.hpp"

namespace space::http {

struct OpensslFree {
  void operator()(BIO* object) const { BIO_free(object); }
  void operator()(EVP_PKEY* object) const { EVP_PKEY_free(object); }
  void operator()(SSL* object) const { SSL_free(object); }
  void operator()(SSL_CTX* object) const { SSL_CTX_free(object); }
  void operator()(X509* object) const { X509_free(object); }
  void operator()(X509_EXTENSION* object) const { X509_EXTENSION_free(object); }
};

template <class T>
using Owned = std::unique_ptr<T, OpensslFree>;

// Returns the reason for this thread's last OpenSSL error, and clears the error queue.
inline std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection ended" : reason;
}

inline void require(bool succeeded, std::string_view action) {
  if (!succeeded) throw Error(Code::internal, "cannot ", action, ": ", openssl_reason());
}

template <class T>
Owned<T> own(T* object, std::string_view action) {
  require(object != nullptr, action);
  return Owned<T>{object};
}

}  // namespace space::http
