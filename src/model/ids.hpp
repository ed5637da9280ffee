#pragma once

#include "base/id.hpp"

namespace space {

struct SandboxTag {
  static constexpr std::string_view kPrefix = "sbx_", kName = "sandbox";
};
struct OperationTag {
  static constexpr std::string_view kPrefix = "op_", kName = "operation";
};
struct SessionTag {
  static constexpr std::string_view kPrefix = "proc_", kName = "session";
};
struct OrgTag {
  static constexpr std::string_view kPrefix{}, kName = "organisation";
};
struct UserTag {
  static constexpr std::string_view kPrefix{}, kName = "user";
};
struct KeyTag {
  static constexpr std::string_view kPrefix{}, kName = "key";
};

using SandboxId = Id<SandboxTag>;
using OperationId = Id<OperationTag>;
using SessionId = Id<SessionTag>;
using OrgId = Id<OrgTag>;
using UserId = Id<UserTag>;
using KeyId = Id<KeyTag>;

}  // namespace space
