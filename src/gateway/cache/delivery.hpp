#pragma once

#include "gateway/cache/http_cache.hpp"

namespace space::gateway {

// Sends a stored response, which someone else may still be filling. If they fail or stall, or the
// file is damaged, the rest comes from the site.
Task<> deliver(CacheEntry& entry, const Fetch& fetch, Responder& responder);

}  // namespace space::gateway
