// `space login` and `space logout`.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "server/data_dir.hpp"
#include "server/tls_setup.hpp"

namespace space::cli {
namespace {

struct LoginOptions {
  std::string email = "root@local";
  // The server that receives the password. If empty, it is the API's URL.
  std::string auth_url;
  bool prints_token = false;
  bool allows_http = false;
};

Task<int> login(ClientOptions client, LoginOptions options, Format /*format*/) {
  if (client.api_url.empty()) client.api_url = server::Contact::load(client.data_dir).api_url;
  if (options.auth_url.empty()) options.auth_url = client.api_url;
  for (const std::string& url : {client.api_url, options.auth_url}) {
    if (server::is_unencrypted_remote_url(url) && !options.allows_http)
      throw Error(Code::invalid_argument, "your credentials would travel to ", url,
                  " unencrypted: use https://, or --allow-http");
  }
  ApiClient auth_api{options.auth_url};
  ApiClient::Request request{.method = "POST", .path = "/sessions", .root = ApiClient::kAuth};
  request.body = {{"email", options.email}, {"password", read_password()}};
  client.token = text_at(co_await auth_api.call(std::move(request)), "token");

  ApiClient api{client};
  ApiClient::Request probe{"GET", "/templates?limit=1"};
  co_await api.call(std::move(probe));
  if (options.prints_token) {
    print(client.token);
    co_return 0;
  }
  print_export("SPACE_API_URL", client.api_url);
  print_export("SPACE_DATA_PLANE_URL", co_await api.data_plane_url());
  print_export("SPACE_API_TOKEN", client.token);
  if (::isatty(STDOUT_FILENO) == 1)
    print_diagnostic("nothing is stored: run this as eval \"$(space login …)\"");
  co_return 0;
}

Task<int> logout(ClientOptions client, LoginOptions /*options*/, Format /*format*/) {
  if (client.token.empty())
    throw Error(Code::invalid_argument, "there is no login to end: SPACE_API_TOKEN is not set");
  ApiClient api{client};
  ApiClient::Request request{.method = "DELETE", .path = "/session", .root = ApiClient::kAuth};
  co_await api.call(std::move(request));
  co_return 0;
}

}  // namespace

void add_login_commands(CommandTree& tree) {
  const ClientCommands<LoginOptions> commands{tree};
  LoginOptions& options = commands.options();

  CLI::App& command =
      commands.add("login", "Log in, and print the variables that clients need", login);
  setting(command, "--email", options.email, "Whose login");
  setting(command, "--auth-url", options.auth_url, "Where to log in, if not at --api-url");
  command.add_flag("--password-stdin")
      ->description("The default, unless standard input is a terminal");
  command.add_flag("--print-token", options.prints_token, "Print the token alone");
  switch_setting(command, "--allow-http", options.allows_http, "Even to another machine");

  commands.add("logout", "End the login in SPACE_API_TOKEN", logout);

  tree.add_examples(R"(
space login --api-url https://space.example:8080 --email admin@example.com
space logout
)");
}

}  // namespace space::cli
