#pragma once

#include <functional>
#include <memory>

#include "http/client.hpp"
#include "http/tls.hpp"

namespace space::cluster {

// The pods of one namespace, through the API server of the cluster that we run in.
class Kubernetes {
 public:
  struct Reply {
    int status = 0;
    json::value body;

    // Unless it has succeeded, with the server's words.
    void require(std::string_view action) const;
  };

  // `account` holds the files of a service account. Throws, naming what is missing.
  explicit Kubernetes(fs::path account);

  // `suffix` follows ".../pods".
  Task<Reply> request(std::string method, std::string suffix, json::value body = {});
  // Hands on each event until the server ends the stream. A refusal is an event of type ERROR.
  Task<> watch(std::string query, std::function<void(const json::value&)> handle);

 private:
  Task<std::unique_ptr<http::Client>> send(std::string method, std::string suffix, json::value body,
                                           int& status);

  fs::path account_;
  std::string host_;
  std::string url_;
  http::PrivateTls tls_;
};

}  // namespace space::cluster
