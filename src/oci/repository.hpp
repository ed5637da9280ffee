#pragma once

#include <optional>

#include "model/recipe.hpp"
#include "oci/http_client.hpp"

namespace space::oci {

// One repository of one registry, over the distribution API. Every call blocks, and several threads
// may call at once. The login goes only to the registry and to the token service that it names.
//
// A refusal gives Code::unauthorized. HTTP 429 gives Code::rate_limited, with the registry's
// Retry-After in the detail "retry_after". Other faults that may pass are retried here.
class Repository {
 public:
  Repository(const Endpoint& endpoint, const std::optional<RegistryLogin>& login,
             Certificates certificates, const std::stop_token& stop);

  // Downloads `path`, such as "blobs/DIGEST". If the transfer breaks, it resumes where it was.
  void download(const std::string& path, const Sink& sink, const std::stop_token& stop);

 private:
  struct Reply : Response {
    bool is_from_registry = false;
  };

  Reply get_authorized(const Request& request, const std::stop_token& stop);
  Reply follow(Request request, const std::string& authorization, const std::stop_token& stop);
  std::optional<Reply> authorize(const Response& refusal, const std::stop_token& stop);
  std::string authorization() const;

  std::string name_;
  std::string origin_;
  std::string basic_;          // The login as an Authorization header's value, if there is a login.
  std::string refresh_token_;  // An identity token, which takes the place of `basic_`.
  HttpClient client_;

  mutable std::mutex mutex_;
  std::string authorization_;
  std::optional<Zone> zone_;  // Where the registry first answered from.
};

}  // namespace space::oci
