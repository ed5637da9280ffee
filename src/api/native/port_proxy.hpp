// HTTP to a service inside a sandbox: by a session's /proxy path, or by the host name
// PORT-ID.DOMAIN. Whichever way it comes, none of our tokens reaches the guest.
#pragma once

#include "api/services.hpp"
#include "http/server.hpp"

namespace space::api::native {

// With this query parameter, a port's URL is a preview link. It sets the cookie of the same name.
constexpr std::string_view kPreviewName = "space_preview";

// "http://3000-<uuid>.localhost:8090"
std::string port_origin(const PublicEndpoints& data_plane, const SandboxId& sandbox, int64_t port);

// The request as the guest may see it.
Task<http::Request> without_our_tokens(const http::Exchange& exchange, const Services& services);

Task<> proxy_by_session(http::Exchange& exchange, const Services& services, const Session& session);
// Empty unless the request's host is a port's.
std::optional<Task<>> proxy_by_host(http::Exchange& exchange, const Services& services);

}  // namespace space::api::native
