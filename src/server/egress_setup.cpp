#include "server/egress_setup.hpp"

#include "base/crypto.hpp"
#include "gateway/upstream_dialer.hpp"

namespace space::server {
namespace {

// Parses a JSON setting. Such a variable is often filled from a file, so a byte order mark and
// surrounding whitespace are ignored.
json::value parse_setting(std::string_view text, const char* name) {
  return parse_json(trim(without_bom(text)), name);
}

std::vector<Destination> parse_exemptions(std::string_view text) {
  const char* name = "SPACE_TLS_INTERCEPTION_EXEMPTIONS";
  const json::value value = parse_setting(text, name);
  std::vector<Destination> exemptions =
      Destination::parse_all(Field{value, name}, Destination::PortField::allowed);
  if (exemptions.empty() || !std::ranges::all_of(exemptions, &Destination::is_name))
    throw invalid_field(name, "must list one or more domains, and no address");
  return exemptions;
}

}  // namespace

gateway::Settings gateway_settings(const EgressOptions& options, std::vector<int64_t> own_ports) {
  gateway::Settings settings = options.gateway;
  settings.api_ports = std::move(own_ports);
  settings.resolv_conf = fs::absolute(options.gateway.resolv_conf);
  for (const std::string& range : options.gateway.opened_ranges) {
    if (!IpNetwork::parse(range))
      throw invalid_field("--egress-allow-private", quote(range),
                          " is not a range such as 10.0.0.0/8");
  }
  if (!options.gateway.proxy.empty()) gateway::Proxy::parse(options.gateway.proxy);
  return settings;
}

control::EgressSettings egress_settings(const EgressOptions& options) {
  control::EgressSettings settings{.profiles_for_all = options.profiles_for_all};
  if (!options.profiles.empty()) {
    const json::value value = parse_setting(options.profiles, "SPACE_EGRESS_PROFILES");
    settings.profiles = EgressProfiles{Field{value, "SPACE_EGRESS_PROFILES"}};
  }
  for (const std::string& range : options.gateway.opened_ranges) {
    if (const auto network = IpNetwork::parse(range)) settings.platform.opened.push_back(*network);
  }
  if (!options.exemptions.empty()) settings.exemptions = parse_exemptions(options.exemptions);
  return settings;
}

control::SecretSealer open_secret_sealer(const EgressOptions& options, const fs::path& data_dir) {
  const fs::path file = options.key_file.empty() ? data_dir / "credentials.key" : options.key_file;
  if (options.key_file.empty() && !fs::exists(file)) replace_file(file, new_secret() + '\n');
  if (!fs::exists(file))
    throw Error(Code::invalid_argument, "--credentials-key-file names ", file,
                ", which does not exist");
  return {key_from_file(file, "credentials"), options.credentials_dir};
}

http::Certificate make_root_certificate(const fs::path& file) {
  return http::Certificate::make_root(cat("SPACE ", file.stem(), ' ', to_hex(random_bytes(4))));
}

http::Certificate open_root_certificate(const fs::path& file) {
  if (!fs::exists(file)) replace_file(file, make_root_certificate(file).private_pem());
  try {
    return http::Certificate::from_pem(read_file(file));
  } catch (const Error& error) {
    throw Error(Code::failed_precondition, file, " is damaged (", error.what(),
                "): restore it, or remove it to have a new one made");
  }
}

}  // namespace space::server
