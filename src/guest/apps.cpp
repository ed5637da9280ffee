#include "guest/apps.hpp"

#include <memory>
#include <vector>

namespace space::guest {

Task<> supervise(ProcessTable& processes, protocol::App app) {
  constexpr size_t kMaxRestarts = 5;
  constexpr Duration kWindow = 30s;
  const protocol::ProcessSpec spec{.argv = app.argv,
                                   .env = app.env,
                                   .cwd = app.cwd,
                                   .user = app.user,
                                   .without_sandbox_env = true};
  const std::string id = protocol::app_process_id(app.name);
  std::vector<Time> restarts;
  for (;;) {
    const std::shared_ptr<Process> process = co_await processes.restart(id, spec);
    co_await process->changed().until([&] { return process->outcome().has_value(); });
    std::erase_if(restarts, [&](Time time) { return now() - time > kWindow; });
    if (restarts.size() == kMaxRestarts) co_return;
    restarts.push_back(now());
    co_await sleep_for(2s);
  }
}

}  // namespace space::guest
