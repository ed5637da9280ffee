// The description of each API route. The OpenAPI documents are generated from these descriptions.
#pragma once

#include <string>
#include <vector>

#include "model/accounts.hpp"

namespace space::api {

// How stable a route is, most stable first. The tier decides which OpenAPI documents list the
// route.
enum class Tier : uint8_t { supported, incubating, hidden };

// The documentation of one route. `inputs` and `outputs` are lists of words separated by spaces.
// Each word is a media type, or the name of a parameter or a schema in components.json: `Sandbox`,
// `Sandbox[]`, `Page<Sandbox>`, `Events<Frame>`, or `Fork?` for an optional body. Path parameters
// and paging parameters are added automatically.
struct RouteDoc {
  std::string id;
  std::string summary;
  std::string inputs;
  int status = 200;
  std::string outputs;
  Tier tier = Tier::incubating;
  std::string no_content;  // What a 204 means, if the route may answer that in place of `status`.
};

// How a route authenticates a request: `account` takes an API key or a login token, `attachment`
// takes a session's token, `signature` takes a signed link or token that the handler checks, and
// `none` is public.
BOOST_DEFINE_FIXED_ENUM_CLASS(AuthMethod, uint8_t, account, attachment, signature, none)

struct CatalogueEntry {
  Surface surface;
  AuthMethod auth;
  std::string section;
  std::string method;
  std::vector<std::string> prefixes;
  std::string path;
  RouteDoc doc;  // Has no id if the route is unlisted. E2B's own document describes E2B's routes.
};
// Every route of every API.
using Catalogue = std::vector<CatalogueEntry>;

}  // namespace space::api
