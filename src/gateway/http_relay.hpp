#pragma once

#include "gateway/passage.hpp"

namespace space::gateway {

// Passes on HTTP/1 requests until either side ends, checking the Host of each and adding
// credentials. Every message is parsed and written anew, so the site cannot read it otherwise than
// we have.
Task<> relay_http(Passage& passage);

}  // namespace space::gateway
