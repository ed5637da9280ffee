#include "oci/reference.hpp"

#include "model/template.hpp"
#include "oci/manifest.hpp"

namespace space::oci {

namespace {

// A name's parts go into URLs and into the paths of certificates, so none may be like "..".
bool is_name_part(std::string_view part, std::string_view punctuation) {
  return !part.empty() && part[0] != '.' && is_alphanumeric_or(part, punctuation);
}

}  // namespace

Reference Reference::parse(std::string_view text) {
  const std::string source = registry_source(text);
  std::string_view rest = std::string_view{source}.substr(source.find("//") + 2);
  Reference reference{.registry = registry_of(source), .version = "latest"};
  if (to_lower(rest).starts_with(reference.registry + '/'))
    rest.remove_prefix(reference.registry.size() + 1);
  if (reference.registry == "index.docker.io") reference.registry = "docker.io";

  const size_t at = rest.find('@');
  const size_t end = std::min(at, rest.find(':'));
  reference.repository = rest.substr(0, end);
  // Of a tag and a digest, only the digest counts.
  if (end != std::string_view::npos)
    reference.version = rest.substr((at == std::string_view::npos ? end : at) + 1);
  const std::vector<std::string_view> parts = split(reference.repository, '/');
  const bool is_valid =
      is_name_part(reference.registry, ".-_:") && !parts.empty() &&
      std::ranges::all_of(parts, [](std::string_view part) { return is_name_part(part, "._-"); }) &&
      reference.repository == to_lower(reference.repository) &&
      (at == std::string_view::npos ? is_name_part(reference.version, "._-")
                                    : is_digest(reference.version));
  if (!is_valid) throw Error(Code::invalid_argument, quote(text), " is not a valid image name");
  if (reference.registry == "docker.io" && parts.size() == 1)
    reference.repository.insert(0, "library/");
  return reference;
}

std::string Reference::text() const {
  return cat(registry, '/', repository, has_digest() ? '@' : ':', version);
}

bool Reference::is_within(std::string_view scope) const {
  if (scope.starts_with("*."))
    return registry.substr(0, registry.find(':')).ends_with(scope.substr(1));
  return scope == text() || cat(registry, '/', repository, '/').starts_with(cat(scope, '/'));
}

}  // namespace space::oci
