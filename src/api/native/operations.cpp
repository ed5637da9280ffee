#include "api/errors.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

std::string progress_of(const Operation& operation) {
  if (operation.failure) return operation.failure->message;
  if (operation.state != OperationState::running) return name_of(operation.state);
  if (operation.waiting_for) return "waiting for " + *operation.waiting_for;
  if (operation.kind == OperationKind::create_sandbox) return "starting the sandbox";
  if (operation.kind == OperationKind::delete_sandbox) return "deleting the sandbox";
  return verb_of(operation.kind) + " is under way";
}

json::object fork_view(const Outcome& outcome) {
  json::array results;
  for (const Child& child : outcome.children) {
    results.push_back(json::object{{"sandbox_id", child.sandbox_id.str()},
                                   {"state", public_name(child.state)},
                                   {"error", to_json(child.error)}});
  }
  return json::object{{"type", "fork"}, {"results", std::move(results)}};
}

json::object sandbox_result_view(const Operation& operation, const Outcome& outcome) {
  const json::value action = operation.kind == OperationKind::create_sandbox
                                 ? json::value()
                                 : json::value(verb_of(operation.kind));
  json::object response{
      {"ok", true}, {"action", action}, {"sandbox_id", operation.sandbox_id.str()}};
  if (outcome.already_completed) response["already_completed"] = true;
  if (const auto& snapshot = outcome.snapshot_id) response["snapshot_id"] = snapshot->str();
  return json::object{{"type", "sandbox"},
                      {"sandbox_id", operation.sandbox_id.str()},
                      {"state", name_of(outcome.state)},
                      {"action", action},
                      {"controller_response", std::move(response)}};
}

json::value result_view(const Operation& operation) {
  if (operation.state != OperationState::succeeded || !operation.outcome) return nullptr;
  const Outcome& outcome = *operation.outcome;
  json::object view = operation.kind == OperationKind::fork_sandbox
                          ? fork_view(outcome)
                          : sandbox_result_view(operation, outcome);
  if (!outcome.restarted_containers.empty())
    view["restarted_containers"] = to_json(outcome.restarted_containers);
  return view;
}

std::string event_type(const OperationEvent& event) {
  return cat("operation.", name_of(event.type));
}

json::value event_view(const OperationEvent& event) {
  return json::object{{"operation_id", event.operation_id.str()},
                      {"sequence", event.sequence},
                      {"event_type", event_type(event)},
                      {"event", event.detail},
                      {"created_at", time_view(event.created_at)}};
}

Task<> get_operation(ApiCall& call) {
  const Duration wait = preferred_wait(call.http);
  const auto id = call.id<OperationId>("operation");
  if (const auto receipt = co_await call.services.sandboxes.receipt(call.caller.org(), id))
    co_return co_await call.reply(200, receipt_view(*receipt));
  Operation operation = co_await call.services.sandboxes.operation(call.caller.org(), id);
  operation = co_await call.services.sandboxes.await(std::move(operation), wait);
  co_await call.reply(200, operation_view(operation));
}

Task<> stream_events(ApiCall& call, const Operation& operation, int64_t after) {
  constexpr size_t kBatch = 1000;
  for (bool ended = false; !ended;) {
    std::string text;
    try {
      const auto page = co_await call.services.sandboxes.events(operation, after, kBatch,
                                                                http::kKeepAliveInterval);
      for (const OperationEvent& event : page.events) {
        after = event.sequence;
        http::append_event(text, event_type(event), event_view(event), after);
      }
      ended = page.is_final && page.events.size() < kBatch;
    } catch (const Error& error) {
      http::append_event(text, "operation.error", stream_error(error));
      ended = true;
    }
    if (text.empty() && !ended) text = http::kKeepAliveComment;
    co_await call.http.write(text);
  }
}

Task<> list_events(ApiCall& call) {
  const Operation operation = co_await call.services.sandboxes.operation(
      call.caller.org(), call.id<OperationId>("operation"));
  const Pager pager = call.pager(cat("events of ", operation.id));
  int64_t after = parse_number<int64_t>(pager.position()).value_or(0);
  if (http::wants_events(call.http)) {
    after = last_event_id(call.http).value_or(after);
    co_await http::begin_events(call.http);
    co_return co_await call.http.while_connected(stream_events(call, operation, after));
  }
  const auto page = co_await call.services.sandboxes.events(operation, after, pager.fetch_count());
  co_await call.http.respond(pager.respond(
      page.events, event_view, [](const OperationEvent& event) { return cat(event.sequence); }));
}

Task<> stream_history(ApiCall& call, SandboxId sandbox) {
  std::map<OperationId, int64_t> sent;
  for (size_t known = 0;;) {
    const auto events =
        co_await call.services.sandboxes.history(sandbox, known, http::kKeepAliveInterval);
    known = events.size();
    std::string text;
    for (const OperationEvent& event : events) {
      if (event.sequence <= sent[event.operation_id]) continue;
      sent[event.operation_id] = event.sequence;
      http::append_event(text, event_type(event), event_view(event), event.sequence);
    }
    if (text.empty()) text = http::kKeepAliveComment;
    co_await call.http.write(text);
  }
}

Task<> stream_lifecycle(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  co_await call.services.sandboxes.get(org, sandbox);
  co_await http::begin_events(call.http);
  co_await call.http.while_connected(stream_history(call, sandbox));
}

}  // namespace

json::value operation_view(const Operation& operation) {
  json::value error_code;
  json::value error;
  if (operation.failure && is_terminal(operation.state)) {
    const WireCode code = management_code(operation.failure->code);
    const bool is_specific = code.status < 500 || operation.failure->code == Code::no_capacity;
    error_code = is_specific ? code.name : "operation_failed";
    error = to_json(operation.failure->details);
    error.as_object().insert({{"operation_id", operation.id.str()},
                              {"kind", name_of(operation.kind)},
                              {"message", operation.failure->message}});
  }
  json::object view{{"id", operation.id.str()},
                    {"kind", name_of(operation.kind)},
                    {"state", name_of(operation.state)},
                    {"target_type", "sandbox"},
                    {"target_id", operation.sandbox_id.str()},
                    {"progress_message", progress_of(operation)},
                    {"terminal_error_code", std::move(error_code)},
                    {"terminal_error", std::move(error)},
                    {"result", result_view(operation)},
                    {"created_at", time_view(operation.created_at)},
                    {"started_at", time_view(operation.started_at)},
                    {"completed_at", time_view(operation.completed_at)},
                    {"updated_at", time_view(operation.updated_at)}};
  if (operation.waiting_for && !is_terminal(operation.state))
    view["waiting_for"] = *operation.waiting_for;
  return view;
}

json::value receipt_view(const Receipt& receipt) {
  const Time time = receipt.created_at;
  json::value view = operation_view({.id = receipt.id,
                                     .state = OperationState::succeeded,
                                     .created_at = time,
                                     .started_at = time,
                                     .completed_at = time,
                                     .updated_at = time});
  json::object& fields = view.as_object();
  fields["kind"] = cat(receipt.verb, '_', receipt.target_type);
  fields["target_type"] = receipt.target_type;
  fields["target_id"] = receipt.target_id;
  fields["result"] = {{"type", receipt.target_type},
                      {receipt.target_type, receipt.target_id},
                      {"state", receipt.verb == "delete" ? "deleted" : "available"}};
  return view;
}

json::value accepted_view(const Operation& operation) {
  json::object body{{"operation_id", operation.id.str()},
                    {"sandbox_id", operation.sandbox_id.str()}};
  if (is_terminal(operation.state)) body["operation"] = operation_view(operation);
  return body;
}

Task<> reply_accepted(ApiCall& call, Operation operation, Duration wait) {
  call.http.subject = operation.sandbox_id.str();
  operation = co_await call.services.sandboxes.await(std::move(operation), wait);
  co_await call.reply(202, accepted_view(operation));
}

void add_operation_routes(Routes& routes) {
  routes.add("GET", "/sandboxes/{sandbox}/lifecycle-events", stream_lifecycle,
             {"streamSandboxLifecycleEvents", "Stream the events of all of a sandbox's operations",
              "", 200, "Events<OperationEvent>", Tier::hidden});
  routes.add("GET", "/operations/{operation}", get_operation,
             {"getOperation", "Get an operation, or wait for it", "Prefer", 200, "Operation",
              Tier::supported});
  routes.add("GET", "/operations/{operation}/events", list_events,
             {"listOperationEvents", "List or stream an operation's events", "Last-Event-ID", 200,
              "Page<OperationEvent> Events<OperationEvent>"});
}

}  // namespace space::api::native
