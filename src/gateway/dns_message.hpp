#pragma once

#include <memory>

#include "model/destination.hpp"

struct ldns_struct_pkt;  // NOLINT(readability-identifier-naming): the library's name.
struct ldns_struct_rr;   // NOLINT(readability-identifier-naming)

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
  // A query may have any other type too.
  enum class Type : uint16_t {
    not_a_lookup = 0,
    a = 1,
    ns = 2,
    cname = 5,
    soa = 6,
    mx = 15,
    txt = 16,
    aaaa = 28,
    srv = 33,
    caa = 257
  };

  // What an answer gives for the queried name: its aliases (CNAME records), and then its IPv4
  // addresses or its records of the queried type.
  struct Records {
    std::vector<std::string> aliases;
    std::vector<IpNetwork> addresses;
    uint32_t ttl = 300;
    std::vector<std::shared_ptr<ldns_struct_rr>> others;
  };

  static std::optional<DnsMessage> parse(std::string_view bytes);
  static DnsMessage question_for(const std::string& name, Type type = Type::a);

  std::string bytes() const;
  // Returns a reply for UDP. One that is too long tells the client to ask again over TCP.
  std::string datagram() const;
  std::string name() const;  // The queried name. Special characters are escaped.
  Type type() const;
  std::string type_name() const;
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
