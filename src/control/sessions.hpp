#pragma once

#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Sessions and their attachment tokens. Such a token opens its one session and nothing else.
class Sessions {
 public:
  static constexpr std::string_view kTokenPrefix = "dpt_";

  struct Grant {
    Session session;
    std::string token;
  };

  explicit Sessions(store::Store& store) : store_(store) {}

  // A replay gives the same session with a new token, and ends the old one.
  Task<Grant> create_command(OrgId org, RequestKey key, SandboxId sandbox, CommandSpec command);
  Task<Session> authorize(SessionId id, std::string_view token);
  Task<> mark_open(SessionId id);

 private:
  store::Store& store_;
};

}  // namespace space::control
