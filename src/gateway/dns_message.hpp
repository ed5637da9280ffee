#pragma once

#include <memory>

#include "model/destination.hpp"

struct ldns_struct_pkt;  // NOLINT(readability-identifier-naming): the library's name.

namespace space::gateway {

// A DNS message with one question. The only place that includes ldns.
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

  // What an answer says about the name that was asked for.
  struct Records {
    std::vector<std::string> aliases;
    std::vector<IpNetwork> addresses;
    uint32_t ttl = 300;
  };

  static std::optional<DnsMessage> parse(std::string_view bytes);
  static DnsMessage question_for(const std::string& name);

  std::string bytes() const;
  std::string name() const;  // With escapes for whatever a name should not hold.
  Type type() const;
  Result result() const;
  bool is_query() const;
  bool is_truncated() const;
  bool answers(const DnsMessage& question) const;
  // Throws if the aliases go on for too long.
  Records records() const;
  DnsMessage reply(Result result, const Records& records) const;

 private:
  explicit DnsMessage(ldns_struct_pkt* packet);

  std::shared_ptr<ldns_struct_pkt> packet_;
};

}  // namespace space::gateway
