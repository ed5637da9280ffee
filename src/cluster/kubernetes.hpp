#pragma once

#include <functional>
#include <memory>

#include "http/client.hpp"
#include "http/tls.hpp"

namespace space::cluster {

// A minimal client of the Kubernetes API, for the pods in the namespace that this process runs in.
class KubernetesClient {
 public:
  struct Reply {
    int status = 0;
    json::value body;

    // Throws, quoting the API server's message, unless the status is 2xx.
    void require(std::string_view action) const;
  };

  // `account` is the folder with a service account's token, ca.crt and namespace. Throws an error
  // that names the missing file or environment variable.
  explicit KubernetesClient(fs::path account);

  // Sends one request. `suffix` is appended to the URL path ".../pods".
  Task<Reply> request(std::string method, std::string suffix, json::value body = {});
  // Calls `handle` for each watch event until the server ends the stream. An HTTP error is passed
  // to `handle` as an event of type ERROR.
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
