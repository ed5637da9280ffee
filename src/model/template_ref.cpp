#include "model/template_ref.hpp"

#include "base/error.hpp"

namespace space {
namespace {

bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && name != "." && name != ".." &&
         is_alphanumeric_or(name, "._-");
}

bool is_tag(std::string_view tag) {
  return !tag.empty() && tag.size() <= 128 && tag[0] != '.' && tag[0] != '-' &&
         is_alphanumeric_or(tag, "._-");
}

bool is_digest(std::string_view digest) {
  if (!digest.starts_with("sha256:") && !digest.starts_with("blake3:")) return false;
  const std::string_view hex = digest.substr(7);
  return is_lower_hex(hex) && hex.size() <= 64 && hex.size() >= (digest[0] == 's' ? 12 : 64);
}

}  // namespace

void check_template_name(std::string_view name) {
  if (!is_name(name))
    throw invalid_field("name", quote(name), " is not 1 to 255 letters, digits and ._-");
}

Error system_template_error(std::string_view name) {
  return Error(Code::forbidden, quote(name),
               " is a system template, which all organisations share: build your own from it");
}

void check_tag(std::string_view tag) {
  if (!is_tag(tag))
    throw invalid_field("tag", quote(tag),
                        " is not 1 to 128 letters, digits and ._-, with neither . nor - first");
}

TemplateRef TemplateRef::parse(std::string_view text) {
  const size_t end = text.find_first_of(":@");
  TemplateRef ref{.name = std::string{text.substr(0, end)}};
  if (end == std::string_view::npos) {
    ref.tag = "latest";
  } else {
    (text[end] == ':' ? ref.tag : ref.digest) = text.substr(end + 1);
  }
  if (text.size() > 384 || !is_name(ref.name) || !(is_tag(ref.tag) || is_digest(ref.digest))) {
    throw invalid_field("template", quote(text), " is not NAME, NAME:TAG or NAME@sha256:HEX");
  }
  return ref;
}

std::string TemplateRef::str() const {
  return tag.empty() ? cat(name, '@', digest) : cat(name, ':', tag);
}

}  // namespace space
