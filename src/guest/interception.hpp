#pragma once

#include <array>
#include <map>

#include "base/files.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// The variables that name a file of root certificates, each for some family of programs.
constexpr std::array kRootsVariables{
    "AWS_CA_BUNDLE",       "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE",
    "DENO_CERT",           "GIT_SSL_CAINFO",    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HEX_CACERTS_PATH",    "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS", "PIP_CERT",          "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",       "npm_config_cafile"};
constexpr const char* kJavaOptionsVariable = "JAVA_TOOL_OPTIONS";

// The folder with Java's trust store. It has that file only while the gateway intercepts.
fs::path trust_folder();
bool is_intercepted();

// Adds to `env` what makes programs trust `bundle`, and Java the store in `folder`.
void add_trust_variables(std::map<std::string, std::string>& env, const std::string& bundle,
                         const fs::path& folder);

// Makes a Chromium that the image has trust the certificate. This is done at the boot, because it
// may be one of the image's apps.
void add_chromium_policy(const std::string& pem);

// What a guest needs beyond its CA bundle while the gateway intercepts its TLS. It is set up only
// then, because it costs time, and because Java announces its variable on standard error.
class Interception {
 public:
  // Returns the remark for the reply.
  std::string apply(const protocol::SetTrust& request, const protocol::Identity& identity);
  void add_variables(std::map<std::string, std::string>& env) const;

 private:
  void copy_own_bundles(const protocol::Identity& identity);

  std::string bundle_;  // Empty unless the gateway intercepts.
  // The bundles that the image's or the sandbox's variables name, and their copies with our root.
  std::map<std::string, std::string> copies_;
};

}  // namespace space::guest
