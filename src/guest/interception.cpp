#include "guest/interception.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "guest/image_additions.hpp"
#include "guest/trust.hpp"
#include "guest/users.hpp"

namespace space::guest {
namespace {

using protocol::SetTrust;

void write_public(const fs::path& file, std::string_view text) {
  replace_file(file, text, {.mode = 0644, .durable = false});
}

// Chromium reads no bundle, and Playwright's build of it reads no policy either. Every build reads
// the user's NSS database, which is left alone if there is one.
void add_nss_database(const User& user, const std::vector<protocol::Variable>& files) {
  const ScopedUser acting{user};
  const fs::path folder = fs::path{user.home} / ".pki/nssdb";
  if (::access(user.home.c_str(), W_OK) != 0 || fs::exists(folder)) return;
  for (const auto& [name, bytes] : files) {
    if (!name.ends_with(".db")) continue;
    make_folder(folder, 0700);
    write_file(folder / name, bytes, 0600);
  }
}

fs::path firefox_policy() { return trust_folder() / "firefox.json"; }

void set_up_browsers(const SetTrust& request, const protocol::Identity& identity) {
  write_public(firefox_policy(), cat(R"({"policies": {"Certificates": {"Install": [")",
                                     trust_anchor_path(), "\"]}}}"));
  attempt_addition(
      [] { link_into_image(firefox_policy(), "/etc/firefox/policies/policies.json"); });
  for (const std::string& name : {identity.user, std::string{"root"}})
    attempt_addition([&] { add_nss_database(find_user(name), request.files); });
}

}  // namespace

fs::path trust_folder() { return protocol::agent_file("trust"); }
bool is_intercepted() { return fs::exists(trust_folder() / SetTrust::kJavaStore); }

void add_trust_variables(std::map<std::string, std::string>& env, const std::string& bundle,
                         const fs::path& folder) {
  // A program's own variable overrides the general ones, so it gets what the user has put there.
  const auto general = [&](const char* name) { return env.emplace(name, bundle).first->second; };
  for (const char* name : {"PIP_CERT", "AWS_CA_BUNDLE"})
    env.emplace(name, general("REQUESTS_CA_BUNDLE"));
  for (const char* name : kRootsVariables) env.emplace(name, general("SSL_CERT_FILE"));
  // Each JDK has a trust store of its own, wherever and whenever it is unpacked. Only this reaches
  // them all.
  std::string& options = env[kJavaOptionsVariable];
  if (options.find("javax.net.ssl.trustStore=") == std::string::npos)
    options += cat(options.empty() ? "" : " ",
                   "-Djavax.net.ssl.trustStore=", folder / SetTrust::kJavaStore);
  env.emplace("PLAYWRIGHT_FIREFOX_POLICIES_JSON", folder / firefox_policy().filename());
}

void add_chromium_policy(const std::string& pem) {
  for (const fs::path folder : {"/etc/chromium", "/etc/opt/chrome"}) {
    if (pem.empty() || !fs::exists(folder)) continue;
    std::string base64;
    for (const std::string_view line : split(pem, '\n'))
      base64 += line.starts_with('-') ? "" : line;
    const fs::path policy = protocol::agent_file("chromium.json");
    write_public(policy, cat(R"({"CACertificates": [")", base64, "\"]}"));
    link_into_image(policy, folder / "policies/managed/space.json");
  }
}

std::string Interception::apply(const SetTrust& request, const protocol::Identity& identity) {
  if (!request.intercepts) {
    bundle_.clear();
    fs::remove(trust_folder() / SetTrust::kJavaStore);
    return {};
  }
  const bool has_roots = has_public_roots();
  if (!is_intercepted()) {
    if (request.files.empty())
      return cat(SetTrust::kJavaStore, ' ', SetTrust::kNssCertificates, ' ', SetTrust::kNssKeys,
                 ' ', has_roots ? "" : SetTrust::kRoots);
    make_folder(trust_folder());
    for (const auto& [name, bytes] : request.files) {
      if (name == SetTrust::kRoots)
        write_public(trust_folder() / name, bytes + read_file_or_empty(ca_bundle_path()));
      if (name == SetTrust::kJavaStore) write_public(trust_folder() / name, bytes);
    }
    if (!request.is_build) set_up_browsers(request, identity);
  }
  bundle_ = has_roots ? fs::path{ca_bundle_path()} : trust_folder() / SetTrust::kRoots;
  copy_own_bundles(identity);
  return {};
}

void Interception::copy_own_bundles(const protocol::Identity& identity) {
  constexpr uintmax_t kMaxBundleBytes = 4 * kMiB;
  copies_.clear();
  for (const auto& [name, path] : identity.env) {
    if (std::ranges::count(kRootsVariables, name) == 0 || copies_.contains(path)) continue;
    if (std::error_code missing; fs::file_size(path, missing) > kMaxBundleBytes) continue;
    const std::string own = read_file_or_empty(path);
    if (own.find(identity.trust_anchor) != std::string::npos) continue;
    const fs::path copy = trust_folder() / cat(name, ".pem");
    write_public(copy, cat(own, '\n', identity.trust_anchor));
    copies_[path] = copy;
  }
}

void Interception::add_variables(std::map<std::string, std::string>& env) const {
  if (bundle_.empty()) return;
  add_trust_variables(env, bundle_, trust_folder());
  for (const char* name : kRootsVariables) {
    if (const auto copy = copies_.find(env[name]); copy != copies_.end()) env[name] = copy->second;
  }
}

}  // namespace space::guest
