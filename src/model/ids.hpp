#pragma once

#include "base/id.hpp"

namespace space {

#define SPACE_ID(Type, prefix, name)                     \
  struct Type##Tag {                                     \
    static constexpr std::string_view kPrefix = prefix;  \
    static constexpr std::string_view kName = name;      \
  };                                                     \
  using Type = Id<Type##Tag>

SPACE_ID(SandboxId, "sbx_", "sandbox");
SPACE_ID(OperationId, "op_", "operation");
SPACE_ID(SessionId, "proc_", "session");
SPACE_ID(OrgId, "", "organisation");
SPACE_ID(UserId, "", "user");
SPACE_ID(KeyId, "", "key");

#undef SPACE_ID

}  // namespace space
