// The settings for registries that the host's other container tools also read. `etc` is the folder
// /etc. Every call blocks.
#pragma once

#include <vector>

#include "base/files.hpp"
#include "oci/reference.hpp"

namespace space::oci {

// A place to ask for an image.
struct Endpoint {
  Reference reference;
  bool is_insecure = false;  // It may use plain HTTP, or any certificate.
};

// Returns the image's mirrors and then its own location, as containers/registries.conf has them.
// Throws Code::forbidden if that file blocks the image.
std::vector<Endpoint> endpoints_for(const Reference& image, const fs::path& etc);

// Throws Code::forbidden unless containers/policy.json accepts the image without a signature.
void require_accepted(const Reference& image, const fs::path& etc);

struct Certificates {
  std::string authorities;  // PEM. If it is empty, the system's are trusted.
  fs::path client_certificate;
  fs::path client_key;
};

// Returns the certificates from the registry's folders in certs.d, SSL_CERT_FILE and SSL_CERT_DIR.
Certificates certificates_for(const std::string& registry, const fs::path& etc);

}  // namespace space::oci
