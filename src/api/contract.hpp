// What each route says of itself, from which the OpenAPI documents are made.
#pragma once

#include <string>
#include <vector>

#include "model/accounts.hpp"

namespace space::api {

enum class Tier : uint8_t { supported, incubating, hidden };

// `inputs` and `outputs` are lists of words. A word is a media type, or names a parameter or a
// schema of self/components.json: `Sandbox`, `Sandbox[]`, `Page<Sandbox>`, `Events<Frame>`, or
// `Fork?` for a body that may be left out. Parameters of the path, and those of a page, go without
// saying.
struct RouteDoc {
  std::string id;
  std::string summary;
  std::string inputs;
  int status = 200;
  std::string outputs;
  Tier tier = Tier::incubating;
};

// What lets a request in: a key or a login, a session's token, something that its handler checks in
// the request, or nothing.
BOOST_DEFINE_FIXED_ENUM_CLASS(AuthMethod, uint8_t, account, attachment, signature, none)

struct CatalogueEntry {
  Surface surface;
  AuthMethod auth;
  std::string section;
  std::string method;
  std::vector<std::string> prefixes;
  std::string path;
  RouteDoc doc;  // Empty for E2B's routes, which E2B's own document describes.
};
using Catalogue = std::vector<CatalogueEntry>;

}  // namespace space::api
