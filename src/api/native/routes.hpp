#pragma once

#include "api/routes.hpp"

namespace space::api::native {

void add_sandbox_routes(Routes& routes);
void add_operation_routes(Routes& routes);
void add_command_routes(Routes& routes);
void add_attachment_routes(http::Router& router, const Services& services);

// Answers 202 for an operation, after waiting up to `wait` for it to end.
Task<> reply_accepted(Call& call, Operation operation, Duration wait);

}  // namespace space::api::native
