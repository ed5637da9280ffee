#include "control/nodes/fleet.hpp"

#include <utility>

namespace space::control {

namespace {

Task<> keep_first_error(Task<> work, std::optional<Error>& first) {
  try {
    co_await std::move(work);
  } catch (const Error& error) {
    if (!first) first = error;
  }
}

Task<> collect_on(Fleet& fleet, Location node, node::Collect request, bool& is_done) {
  if (!co_await fleet.ask(node, request)) is_done = false;
}

}  // namespace

Task<> Fleet::for_each_node(std::function<Task<>(Location)> work) {
  std::optional<Error> first;
  TaskGroup calls{co_await boost::asio::this_coro::executor};
  for (const Location& node : locations())
    calls.spawn("calling a node", keep_first_error(work(node), first));
  co_await finally(calls.until_below(1), calls.stop());
  if (first) throw Error{*first};
}

Task<bool> Fleet::collect(bool in_remote_too) {
  bool is_done = true;
  co_await for_each_node([&](Location node) {
    return collect_on(*this, node, {std::exchange(in_remote_too, false)}, is_done);
  });
  co_return is_done;
}

}  // namespace space::control
