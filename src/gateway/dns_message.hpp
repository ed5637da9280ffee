#pragma once

#include <memory>

#include "model/destination.hpp"

struct ldns_struct_pkt;  // NOLINT(readability-identifier-naming): the library's name.

namespace space::gateway {

// A DNS message with exactly one question. This class is the only user of the ldns library.
class DnsMessage {
 public:
  enum class Result : uint8_t {
    no_error = 0,
    server_failure = 2,
    no_such_name = 3,
    not_implemented = 4,
    refused = 5
  };
  enum class Type : uint8_t { a, aaaa, other };

  // The aliases (CNAME records) and IPv4 addresses that an answer gives for the queried name.
  struct Records {
    std::vector<std::string> aliases;
    std::vector<IpNetwork> addresses;
    uint32_t ttl = 300;
  };

  static std::optional<DnsMessage> parse(std::string_view bytes);
  static DnsMessage question_for(const std::string& name);

  std::string bytes() const;
  std::string name() const;  // The queried name. Special characters are escaped.
  Type type() const;
  Result result() const;
  bool is_query() const;
  bool is_truncated() const;
  bool answers(const DnsMessage& question) const;
  // Follows the CNAME chain from the queried name. Throws if the chain is too long.
  Records records() const;
  DnsMessage reply(Result result, const Records& records) const;

 private:
  explicit DnsMessage(ldns_struct_pkt* packet);

  std::shared_ptr<ldns_struct_pkt> packet_;
};

}  // namespace space::gateway
