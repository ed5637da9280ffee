#include "blobs/key_sources.hpp"

#include <arpa/inet.h>
#include <pwd.h>
#include <unistd.h>

#include <map>

#include "base/json.hpp"
#include "blobs/aws_protocol.hpp"

namespace space::blobs {
namespace {

// Returns the body of a successful response. Keys are fetched too seldom to keep a connection.
std::string body_from(const AwsRequest& request) {
  CurlPool handles;
  AwsResponse response = send_request(handles, request);
  if (!response.is_success()) throw Error(Code::unavailable, response.failure());
  return std::move(response.body);
}

// Asks a service of this machine, which a proxy could not reach and must not see.
std::string local_body_from(AwsRequest request) {
  request.may_use_proxy = false;
  request.timeout = 5s;
  return body_from(request);
}

std::string header_line(std::string_view name, std::string_view token) {
  if (has_control_characters(trim(token)))
    throw Error(Code::unavailable, "the token has a control character");
  return cat(name, ": ", trim(token));
}

// Parses the answer of a container's endpoint or of the instance metadata service.
AwsKeys keys_in_json(std::string_view text) {
  const json::value answer = parse_json(text, "its answer");
  const auto member = [&](std::string_view name) {
    const json::value* found = answer.is_object() ? answer.as_object().if_contains(name) : nullptr;
    return found != nullptr && found->is_string() ? std::string{found->as_string()} : "";
  };
  if (const std::string code = member("Code"); !code.empty() && code != "Success")
    throw Error(Code::unavailable, "it answered ", quote(code));
  return {member("AccessKeyId"), member("SecretAccessKey"), member("Token"),
          parse_time(member("Expiration"))};
}

std::optional<KeySource> fixed_keys(const S3Settings& settings) {
  if (settings.access_key.empty() && settings.secret_key.empty()) return std::nullopt;
  if (settings.access_key.empty() || settings.secret_key.empty())
    throw Error(Code::invalid_argument, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  return KeySource{"AWS_ACCESS_KEY_ID", [settings] {
                     return AwsKeys{settings.access_key, settings.secret_key,
                                    settings.session_token};
                   }};
}

std::optional<KeySource> web_identity(const std::string& region) {
  const std::string file = aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  if (file.empty()) return std::nullopt;
  const std::string role = aws_variable("AWS_ROLE_ARN");
  if (role.empty())
    throw Error(Code::invalid_argument, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
  const std::string session = aws_variable("AWS_ROLE_SESSION_NAME");
  const std::string form =
      cat("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=", encode_query_value(role),
          "&RoleSessionName=", encode_query_value(session.empty() ? "space" : session));
  std::string url = aws_variable("AWS_ENDPOINT_URL_STS");
  if (url.empty()) url = amazon_endpoint("sts", region);

  const auto fetch = [file, form, url] {
    // The token is read each time, because Kubernetes replaces it.
    const std::string body =
        cat(form, "&WebIdentityToken=", encode_query_value(trim(read_file(file))));
    const std::string xml = body_from({.method = "POST", .url = url, .body = body});
    return AwsKeys{xml_element(xml, "AccessKeyId"), xml_element(xml, "SecretAccessKey"),
                   xml_element(xml, "SessionToken"), parse_time(xml_element(xml, "Expiration"))};
  };
  return KeySource{cat("the web identity at ", url), fetch};
}

// Returns the keys in one section of a shared credentials file, which is an INI file.
AwsKeys keys_in_profile(std::string_view text, std::string_view profile) {
  std::map<std::string, std::string> values;
  bool is_wanted = false;
  for (const std::string_view raw : split(without_bom(text), '\n')) {
    const std::string_view line = trim(raw);
    if (line.starts_with('[')) {
      is_wanted = trim(line.substr(1, line.find(']') - 1)) == profile;
    } else if (const size_t sign = line.find('='); is_wanted && sign != std::string_view::npos) {
      values[to_lower(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
    }
  }
  return {values["aws_access_key_id"], values["aws_secret_access_key"],
          values["aws_session_token"]};
}

fs::path shared_file_path() {
  if (const std::string file = aws_variable("AWS_SHARED_CREDENTIALS_FILE"); !file.empty())
    return fs::absolute(file);
  fs::path home = aws_variable("HOME");
  // systemd gives a service no HOME.
  if (const passwd* user = home.empty() ? ::getpwuid(::geteuid()) : nullptr) home = user->pw_dir;
  return home / ".aws/credentials";
}

std::optional<KeySource> shared_file() {
  const fs::path file = shared_file_path();
  const std::string chosen = aws_variable("AWS_PROFILE");
  const std::string profile = chosen.empty() ? "default" : chosen;
  if (keys_in_profile(read_file_or_empty(file), profile).access_key.empty()) {
    if (chosen.empty()) return std::nullopt;
    throw Error(Code::invalid_argument, "AWS_PROFILE is ", quote(chosen), ", but ", file,
                " has no aws_access_key_id for it");
  }
  return KeySource{cat("the profile ", quote(profile), " in ", file),
                   [file, profile] { return keys_in_profile(read_file(file), profile); }};
}

// Keys may travel in the clear only from this machine, or from the agents of ECS and EKS.
bool is_safe_for_keys(std::string_view url) {
  if (url.starts_with("https://")) return true;
  if (!url.starts_with("http://")) return false;
  url.remove_prefix(std::string_view{"http://"}.size());
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if (authority.find('@') != std::string_view::npos) return false;
  const std::string host{authority.substr(
      0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'))};
  in_addr address{};
  if (host.starts_with("127.")) return ::inet_pton(AF_INET, host.c_str(), &address) == 1;
  return host == "localhost" || host == "[::1]" || host == "169.254.170.2" ||
         host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

std::optional<KeySource> container_endpoint() {
  const std::string path = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string url = path.empty() ? aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                       : "http://169.254.170.2" + path;
  if (url.empty()) return std::nullopt;
  if (!is_safe_for_keys(url)) {
    throw Error(Code::invalid_argument, "AWS_CONTAINER_CREDENTIALS_",
                path.empty() ? "FULL" : "RELATIVE",
                "_URI must use https, or lead to loopback or to the agent of ECS or EKS");
  }
  const auto fetch = [url, file = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
                      fixed = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")] {
    AwsRequest request{.url = url};
    if (const std::string token = file.empty() ? fixed : read_file(file); !token.empty())
      request.headers.push_back(header_line("Authorization", token));
    return keys_in_json(local_body_from(request));
  };
  // The URL is left out of the name, because on ECS its path is a secret.
  return KeySource{"the container's credentials endpoint", fetch};
}

// Uses version 2 of the instance metadata service, which every instance has.
AwsKeys keys_of_instance(const std::string& service) {
  const std::string token =
      local_body_from({.method = "PUT",
                       .url = service + "/latest/api/token",
                       .headers = {"x-aws-ec2-metadata-token-ttl-seconds: 300"}});
  AwsRequest request{.url = service + "/latest/meta-data/iam/security-credentials/",
                     .headers = {header_line("x-aws-ec2-metadata-token", token)}};
  const std::string role{trim(local_body_from(request))};
  if (role.empty() || !is_alphanumeric_or(role, "+=,.@_-"))
    throw Error(Code::unavailable, "it names no role");
  request.url += role;
  return keys_in_json(local_body_from(request));
}

KeySource instance_role() {
  std::string service = aws_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  const bool is_ipv6 = to_lower(aws_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE")) == "ipv6";
  if (service.empty()) service = is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
  if (service.ends_with('/')) service.pop_back();
  return {cat("the instance's role at ", service), [service] { return keys_of_instance(service); }};
}

}  // namespace

std::unique_ptr<KeyCache> find_aws_keys(const S3Settings& settings) {
  std::optional<KeySource> source = fixed_keys(settings);
  if (!source) source = web_identity(settings.region);
  if (!source) source = shared_file();
  if (!source) source = container_endpoint();
  if (source) return std::make_unique<KeyCache>(std::move(*source));

  constexpr std::string_view kAdvice =
      "S3 needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine a role";
  if (to_lower(aws_variable("AWS_EC2_METADATA_DISABLED")) == "true")
    throw Error(Code::invalid_argument, kAdvice, " (AWS_EC2_METADATA_DISABLED is set)");
  // Only asking shows whether this machine has a role.
  auto keys = std::make_unique<KeyCache>(instance_role());
  try {
    keys->get();
  } catch (const Error& error) {
    throw Error(Code::invalid_argument, kAdvice, " (", error.what(), ')');
  }
  return keys;
}

}  // namespace space::blobs
