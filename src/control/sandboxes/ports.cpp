#include "control/sandboxes/ports.hpp"

#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;

namespace {

ExposedPort close_port(Records& records, const SandboxId& sandbox, int64_t port) {
  std::optional<ExposedPort> exposed = records.ports.find(sandbox, port);
  if (!exposed)
    return {.sandbox_id = sandbox, .port = port, .created_at = now(), .updated_at = now()};
  exposed->is_open = false;
  exposed->updated_at = now();
  records.ports.save(*exposed);
  return *exposed;
}

}  // namespace

Task<ExposedPort> Ports::open(OrgId org, RequestKey key, SandboxId sandbox, int64_t port,
                              Visibility visibility) {
  co_return co_await change(org, key, sandbox, port, visibility);
}

Task<ExposedPort> Ports::close(OrgId org, RequestKey key, SandboxId sandbox, int64_t port) {
  co_return co_await change(org, key, sandbox, port, std::nullopt);
}

Task<ExposedPort> Ports::change(const OrgId& org, const RequestKey& key, const SandboxId& sandbox,
                                int64_t port, std::optional<Visibility> visibility) {
  check_range("port", port, 1, 65535);
  const std::string answer = co_await store_.write([&](Records& records) {
    return run_once(
        records, org, key, json::array{to_json(sandbox), port, to_json(visibility)}, [&] {
          transitions::visible_sandbox(records, org, sandbox);
          return to_text(to_json(visibility
                                     ? transitions::expose(records, sandbox, port, visibility)
                                     : close_port(records, sandbox, port)));
        });
  });
  changes_.publish(sandbox);
  co_return from_json<ExposedPort>(parse_json(answer, "a stored answer"));
}

Task<std::vector<ExposedPort>> Ports::list(OrgId org, SandboxId sandbox) {
  co_return co_await store_.read([&](Records& records) {
    return records.ports.list(transitions::visible_sandbox(records, org, sandbox).id);
  });
}

Task<OrgId> Ports::admit(SandboxId sandbox, int64_t port, bool has_token) {
  co_return co_await store_.look_up([&](Records& records) {
    const std::optional<ExposedPort> exposed = records.ports.find(sandbox, port);
    const bool is_open = exposed && exposed->is_open;
    if (!has_token && !(is_open && exposed->visibility == Visibility::to_anyone)) {
      throw Error(Code::unauthorized,
                  "this port is not public: use a preview link, or a port session's token");
    }
    if (!is_open) throw Error(Code::forbidden, "port ", port, " has been closed");
    return store::referenced(records.sandboxes.find(sandbox)).org_id;
  });
}

Task<> Ports::throw_when_refused(SandboxId sandbox, int64_t port, bool has_token) {
  ChangeNotifier::Watch watch{changes_, sandbox};
  for (;;) {
    co_await admit(sandbox, port, has_token);
    co_await watch.next();
  }
}

}  // namespace space::control
