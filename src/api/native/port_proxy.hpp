// A reverse proxy to HTTP services inside sandboxes. A request names its target by a session's
// /proxy path, or by the host name PORT-ID.DOMAIN. In both cases SPACE's own tokens are removed
// before the request reaches the guest.
#pragma once

#include "api/services.hpp"
#include "http/server.hpp"

namespace space::api::native {

// The query parameter that carries the token in a preview link. Opening the link stores the token
// in a cookie of the same name.
constexpr std::string_view kPreviewName = "space_preview";

// Returns the URL origin of an exposed port, such as "http://3000-<uuid>.localhost:8090".
std::string port_origin(const PublicEndpoints& data_plane, const SandboxId& sandbox, int64_t port);

// Returns a copy of the request to forward to the guest, without SPACE's tokens, keys and preview
// cookie, and with X-Forwarded-Host and X-Forwarded-Proto set.
Task<http::Request> without_our_tokens(const http::Exchange& exchange, const Services& services);

Task<> proxy_by_session(http::Exchange& exchange, const Services& services, const Session& session);
// Returns the task that proxies the request, or nullopt if its Host is not PORT-ID.DOMAIN.
std::optional<Task<>> proxy_by_host(http::Exchange& exchange, const Services& services);

}  // namespace space::api::native
