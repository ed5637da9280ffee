#pragma once

#include <string>

namespace space::oci {

// The full name of an image in a registry.
struct Reference {
  std::string registry;    // A host, perhaps with a port.
  std::string repository;  // Such as "library/python".
  std::string version;     // A tag or a digest.

  // Parses a name as Docker does, with its defaults. "docker://" in front is optional.
  static Reference parse(std::string_view text);

  bool has_digest() const { return version.starts_with("sha256:"); }
  std::string text() const;
  // Returns whether the image is in `scope`, which is a registry, a namespace, a repository, an
  // image, or "*.DOMAIN". The host's settings name images in this way.
  bool is_within(std::string_view scope) const;
};

}  // namespace space::oci
