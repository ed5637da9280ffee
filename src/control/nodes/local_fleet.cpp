#include "control/nodes/local_fleet.hpp"

namespace space::control {

Task<std::vector<Node>> LocalFleet::nodes() {
  Node own{.name = "local", .host = host_, .heartbeat_at = now()};
  own.report = co_await node_.report();
  co_return std::vector{std::move(own)};
}

// Checks only the engine. The node checks capacity when it starts the machine, and gives a more
// precise error.
Task<Node> LocalFleet::place(PlacementRequest placement) {
  // The server may have been restarted with another engine since the sandbox was accepted.
  if (placement.engine.value_or(host_.engine) != host_.engine)
    throw Error(Code::failed_precondition, "this server no longer runs ",
                name_of(placement.engine.value()));
  co_return Node{.host = {host_.engine}};
}

Engine LocalFleet::engine_for(std::optional<Engine> wanted) const {
  if (!wanted || wanted == host_.engine || falls_back_) return host_.engine;
  const auto problem = problems_.find(*wanted);
  throw invalid_field("runtime", quote(name_of(*wanted)),
                      " is not available, since this server runs ", name_of(host_.engine),
                      ": leave the field out, or start the server with --runtime ",
                      name_of(*wanted), " or --runtime-fallback",
                      problem == problems_.end() ? "" : ". It could not use " + problem->second);
}

}  // namespace space::control
