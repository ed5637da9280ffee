#pragma once

#include "oci/repository.hpp"

namespace space::oci {

// An image in a registry, or in one of the mirrors that the host's settings give for it. It throws
// the errors of Repository.
class RegistryImage final : public ImageSource {
 public:
  RegistryImage(Reference reference, std::optional<RegistryLogin> login, fs::path etc = "/etc")
      : reference_(std::move(reference)), login_(std::move(login)), etc_(std::move(etc)) {}

  Image find_image(const std::stop_token& stop) override;
  void fetch(const Blob& blob, const Sink& sink, const std::stop_token& stop) override;

 private:
  Image find_at(const Endpoint& endpoint, const std::stop_token& stop);
  json::value fetch_manifest(const std::string& version, const std::stop_token& stop);

  Reference reference_;
  std::optional<RegistryLogin> login_;
  fs::path etc_;
  std::optional<Repository> repository_;  // The one that had the image.
};

}  // namespace space::oci
