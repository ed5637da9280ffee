#include "oci/registry.hpp"

#include <span>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "oci/manifest.hpp"

namespace space::oci {

Image RegistryImage::find_image(const std::stop_token& stop) {
  require_accepted(reference_, etc_);
  const std::vector<Endpoint> endpoints = endpoints_for(reference_, etc_);
  for (const Endpoint& mirror : std::span{endpoints}.first(endpoints.size() - 1)) {
    try {
      return find_at(mirror, stop);
    } catch (const Error& error) {
      log::info("passing over the mirror ", mirror.reference.text(), ": ", error.what());
    }
  }
  return find_at(endpoints.back(), stop);
}

Image RegistryImage::find_at(const Endpoint& endpoint, const std::stop_token& stop) {
  const std::string& registry = endpoint.reference.registry;
  repository_.emplace(endpoint, registry == reference_.registry ? login_ : std::nullopt,
                      certificates_for(registry, etc_), stop);
  const json::value manifest =
      choose_manifest(fetch_manifest(endpoint.reference.version, stop),
                      [&](const Blob& listed) { return fetch_manifest(listed.name, stop); });
  return image_of_manifest(*this, manifest, stop);
}

json::value RegistryImage::fetch_manifest(const std::string& version, const std::stop_token& stop) {
  std::string text;
  const Sink gather = [&](std::string_view piece) {
    if (std::ssize(text.append(piece)) > kMaxDocumentSize) throw document_too_large();
  };
  repository_->download("manifests/" + version, gather, stop);
  if (is_digest(version) && "sha256:" + sha256_hex(text) != version)
    throw corrupt("the manifest ", version, " does not match its digest");
  return parse_json(text, "the image's manifest");
}

void RegistryImage::fetch(const Blob& blob, const Sink& sink, const std::stop_token& stop) {
  repository_->download("blobs/" + blob.name, sink, stop);
}

}  // namespace space::oci
