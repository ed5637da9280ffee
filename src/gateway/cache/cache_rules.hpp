// HTTP's rules for a shared cache (RFC 9111), as pure functions. Where the RFC leaves a choice,
// these ask the site. So a response with no stated lifetime is checked at every use.
#pragma once

#include "gateway/relay/exchange.hpp"

namespace space::gateway {

// Returns whether the answer to a request may come from a cache that others share. The request must
// be a plain GET, and have only headers that are known to be no credential.
bool may_use_cache(const http::Request& request);
bool may_store(const ResponseHead& response);
// Returns a digest of those of the request's headers by which the response says that it varies.
std::string variant_of(const http::Headers& request, const http::Headers& response);

// Returns the age of a response that the site last confirmed at `validated_at`.
Duration age_of(const http::Headers& response, Time validated_at, Time time);
// Returns whether a response of that age may be used without asking the site.
bool is_fresh(const http::Headers& request, const http::Headers& response, Duration age);
// Returns the headers that ask the site whether a response is still current. There may be none.
http::Headers conditions_for(const http::Headers& response);

}  // namespace space::gateway
