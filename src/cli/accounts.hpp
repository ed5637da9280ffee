// The commands for logins, organisations, users and keys.
#pragma once

#include "cli/commands/commands.hpp"

namespace space::cli {

struct LoginOptions {
  std::string email = "root@local";
  std::string auth_url;  // Where the password goes, if not to the API.
  bool prints_token = false;
  bool allows_http = false;
};

Task<int> login(ClientOptions client, LoginOptions options);
Task<int> logout(ClientOptions client);

// Each command reads the fields that it needs. People name things by a name or an id's start.
struct AccountOptions {
  std::string org;  // Empty for the managing one.
  std::string user;
  std::string name;
  std::string slug;
  std::string role = "member";
  std::vector<std::string> surfaces{"native", "ecw"};
  bool includes_revoked = false;
  int64_t limit = 50;
};

Task<int> org_list(ClientOptions client, AccountOptions options, Format format);
Task<int> org_create(ClientOptions client, AccountOptions options, Format format);
Task<int> org_rename(ClientOptions client, AccountOptions options, Format format);

Task<int> user_list(ClientOptions client, AccountOptions options, Format format);
Task<int> user_create(ClientOptions client, AccountOptions options, Format format);
Task<int> user_set_role(ClientOptions client, AccountOptions options, Format format);
Task<int> user_set_password(ClientOptions client, AccountOptions options, Format format);
Task<int> user_delete(ClientOptions client, AccountOptions options, Format format);

Task<int> key_list(ClientOptions client, AccountOptions options, Format format);
Task<int> key_create(ClientOptions client, AccountOptions options, Format format);
Task<int> key_revoke(ClientOptions client, AccountOptions options, Format format);

Task<int> audit(ClientOptions client, AccountOptions options, Format format);

}  // namespace space::cli
