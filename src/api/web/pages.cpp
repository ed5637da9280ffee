// Serves the web console's files, and /metrics.
#include "api/web/assets.hpp"
#include "api/web/routes.hpp"
#include "telemetry/requests.hpp"

namespace space::api::web {
namespace {

// Returns one of the console's files, or nullopt if it does not exist. Files are embedded in the
// program, but SPACE_CONSOLE_DIR overrides them, so that console development needs no rebuild.
std::optional<std::string> console_file(const std::string& name) {
  if (const char* folder = std::getenv("SPACE_CONSOLE_DIR"); folder != nullptr && *folder != '\0') {
    const fs::path file = fs::path{folder} / name;
    return fs::is_regular_file(file) ? std::optional{read_file(file)} : std::nullopt;
  }
  const auto content = asset("console/dist/" + name);
  return content ? std::optional{std::string{*content}} : std::nullopt;
}

const char* media_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "application/octet-stream";
}

std::string content_security_policy(std::string_view data_plane_url) {
  const auto parts = split(data_plane_url, '/');
  const char* secure = data_plane_url.starts_with("https:") ? "s" : "";
  const std::string_view host = parts.size() > 1 ? parts[1] : "";
  return cat("default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; ",
             "connect-src 'self' http", secure, "://", host, " ws", secure, "://", host, "; ",
             "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
             "require-trusted-types-for 'script'");
}

Task<> send_console_file(http::Exchange& exchange, const Services& services, std::string name) {
  const bool is_page = name.ends_with(".html");
  std::optional<std::string> content = co_await offload([&] { return console_file(name); });
  if (!content && name == "index.html")
    throw Error(Code::not_found, "this server was built without its console: use scripts/setup");
  if (!content) throw Error(Code::not_found, "the console has no ", quote(name));
  // An asset's file name contains the hash of its content, so browsers may cache it forever.
  http::Response response{
      200,
      {{"content-type", media_type_of(name)},
       {"cache-control", is_page ? "no-cache" : "max-age=31536000, immutable"},
       {"content-security-policy", content_security_policy(services.data_plane.url_for(exchange))},
       {"referrer-policy", "no-referrer"},
       {"x-content-type-options", "nosniff"}},
      std::move(*content)};
  co_await exchange.respond(std::move(response));
}

Task<> send_asset(http::Exchange& exchange, const Services& services) {
  const std::string& name = exchange.parameter("name");
  if (!is_alphanumeric_or(name, "._-"))
    throw Error(Code::not_found, "the console has no ", quote(name));
  return send_console_file(exchange, services, "assets/" + name);
}

}  // namespace

void add_page_routes(Routes routes, const Services& services) {
  for (const auto& [path, name] : {std::pair{"/", "index.html"}, {"/reference", "reference.html"}})
    routes.add_without_account(AuthMethod::none, "GET", path,
                               [name](http::Exchange& exchange, const Services& all) {
                                 return send_console_file(exchange, all, name);
                               });
  routes.add_without_account(AuthMethod::none, "GET", "/assets/{name}", send_asset);
  if (!services.metrics) return;
  routes.add_without_account(AuthMethod::none, "GET", "/metrics",
                             [](http::Exchange& exchange, const Services& all) {
                               return telemetry::answer_scrape(exchange, all.metrics.value());
                             });
}

}  // namespace space::api::web
