// What the server and its gateway say to each other: one request, then its answer, each as JSON in
// a Data frame. The two are always the same program, so none of this needs a version.
#pragma once

#include <map>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space::gateway {

// The gateway's descriptors: for frames, and for the sockets that come with a request.
constexpr int kControlFd = 3;
constexpr int kSocketsFd = 4;

struct Settings {
  std::vector<std::string> opened_ranges;
  std::vector<int64_t> api_ports;
  std::string resolv_conf = "/etc/resolv.conf";
  std::string proxy;
  bool proxy_by_name = false;
  // For each sandbox.
  int64_t connections = 512;
  int64_t lookups_per_second = 100;
  int64_t mib_per_second = 0;  // In both directions together. 0: no limit.
};
BOOST_DESCRIBE_STRUCT(Settings, (),
                      (opened_ranges, api_ports, resolv_conf, proxy, proxy_by_name, connections,
                       lookups_per_second, mib_per_second))

struct Secret {
  std::string header_value;        // Empty if it cannot be had.
  std::string text;                // That the value was made from.
  bool is_out_of_reach = false;    // Its store is down, rather than it is missing.
  std::vector<std::string> parts;  // Other secrets in the value.
};
BOOST_DESCRIBE_STRUCT(Secret, (), (header_value, text, is_out_of_reach, parts))

// All that the gateway is told about one sandbox.
struct EgressConfig {
  json::value policy;  // Null allows nothing.
  json::value firewall;
  std::map<std::string, Secret> secrets;  // By reference.
  std::string issuer_pem;
};
BOOST_DESCRIBE_STRUCT(EgressConfig, (), (policy, firewall, secrets, issuer_pem))

// `attach` comes with a TCP listener and a UDP socket, and `detach` keeps the log. `tally` is of
// all sandboxes.
BOOST_DEFINE_FIXED_ENUM_CLASS(Verb, uint8_t, configure, attach, amend, detach, forget, report,
                              tally)

struct Request {
  Verb verb = Verb::report;
  std::optional<SandboxId> sandbox;
  std::optional<Settings> settings;
  std::optional<EgressConfig> charter;
  bool with_log = false;
};
BOOST_DESCRIBE_STRUCT(Request, (), (verb, sandbox, settings, charter, with_log))

BOOST_DEFINE_FIXED_ENUM_CLASS(Protocol, uint8_t, dns, tcp, tls, http, https)

struct LogEntry {
  int64_t sequence = 0;
  Time time;
  Protocol protocol = Protocol::tcp;
  std::string name;
  std::string address;
  int64_t port = 0;
  bool allowed = false;
  std::string rule;
  std::string remedy;
  std::string error;  // What went wrong with something that was allowed.
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(LogEntry, (),
                      (sequence, time, protocol, name, address, port, allowed, rule, remedy, error,
                       sent_bytes, received_bytes))

// Verdicts since the last tally, by protocol.
struct VerdictCounts {
  std::map<std::string, int64_t> allowed;
  std::map<std::string, int64_t> denied;
};
BOOST_DESCRIBE_STRUCT(VerdictCounts, (), (allowed, denied))

struct Report {
  bool is_attached = false;
  int64_t active_connections = 0;
  int64_t total_connections = 0;
  int64_t denied_connections = 0;
  int64_t bytes = 0;
  std::vector<LogEntry> log;  // Oldest first.
  std::optional<VerdictCounts> tally;
};
BOOST_DESCRIBE_STRUCT(Report, (),
                      (is_attached, active_connections, total_connections, denied_connections,
                       bytes, log, tally))

}  // namespace space::gateway
