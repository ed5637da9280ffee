#include "cli/accounts.hpp"
#include "cli/client/api_client.hpp"
#include "cli/framework/console.hpp"
#include "server/data_dir.hpp"
#include "cli/framework/input.hpp"
#include "server/tls_setup.hpp"

namespace space::cli {

Task<int> login(ClientOptions client, LoginOptions options) {
  if (client.api_url.empty()) client.api_url = Contact::load(client.data_dir).api_url;
  if (options.auth_url.empty()) options.auth_url = client.api_url;
  for (const std::string& url : {client.api_url, options.auth_url}) {
    if (travels_in_clear(url) && !options.allows_http)
      throw Error(Code::invalid_argument, "your credentials would travel to ", url,
                  " unencrypted: use https://, or --allow-http");
  }
  ApiClient gate{options.auth_url};
  ApiClient::Request request{.method = "POST", .path = "/sessions", .root = ApiClient::kAuth};
  request.body = {{"email", options.email}, {"password", read_password()}};
  client.token = text_at(co_await gate.call(std::move(request)), "token");

  ApiClient api{client};
  ApiClient::Request trial{"GET", "/templates?limit=1"};
  co_await api.call(std::move(trial));
  if (options.prints_token) {
    print(client.token);
    co_return 0;
  }
  print_export("SPACE_API_URL", client.api_url);
  print_export("SPACE_DATA_PLANE_URL", co_await api.data_plane_url());
  print_export("SPACE_API_TOKEN", client.token);
  if (::isatty(STDOUT_FILENO) == 1)
    complain("nothing is stored: run this as eval \"$(space login …)\"");
  co_return 0;
}

Task<int> logout(ClientOptions client) {
  if (client.token.empty())
    throw Error(Code::invalid_argument, "there is no login to end: SPACE_API_TOKEN is not set");
  ApiClient api{client};
  ApiClient::Request request{.method = "DELETE", .path = "/session", .root = ApiClient::kAuth};
  co_await api.call(std::move(request));
  co_return 0;
}

}  // namespace space::cli
