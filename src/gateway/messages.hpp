// The messages between the server and its gateway process. The server sends a Request and the
// gateway replies with a Report, each as JSON in a Data frame. Both processes run the same binary,
// so the messages need no version.
#pragma once

#include <map>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space::gateway {

// The descriptors that the gateway inherits. The first carries the frames, and the second carries
// the sockets that accompany an `attach` request.
constexpr int kControlFd = 3;
constexpr int kSocketsFd = 4;

struct Settings {
  std::vector<std::string> opened_ranges;
  std::vector<int64_t> api_ports;
  std::string resolv_conf = "/etc/resolv.conf";
  std::string proxy;
  bool proxy_by_name = false;
  // The following limits apply to each sandbox.
  int64_t connections = 512;
  int64_t lookups_per_second = 100;
  int64_t mib_per_second = 0;  // Counts both directions together. 0 means no limit.
};
BOOST_DESCRIBE_STRUCT(Settings, (),
                      (opened_ranges, api_ports, resolv_conf, proxy, proxy_by_name, connections,
                       lookups_per_second, mib_per_second))

struct Secret {
  std::string header_value;  // The value to inject, or "" if it is unavailable.
  std::string text;          // The secret that `header_value` was built from.
  // True if the secret cannot be decrypted, or its --credentials-dir folder is absent. False if the
  // secret is only missing or invalid.
  bool is_out_of_reach = false;
  std::vector<std::string> parts;  // Further secrets that `header_value` contains.
};
BOOST_DESCRIBE_STRUCT(Secret, (), (header_value, text, is_out_of_reach, parts))

// The gateway's configuration for one sandbox.
struct EgressConfig {
  json::value policy;  // The network policy. Null denies everything.
  json::value firewall;
  std::map<std::string, Secret> secrets;  // Keyed by credential id.
  std::string issuer_pem;
};
BOOST_DESCRIBE_STRUCT(EgressConfig, (), (policy, firewall, secrets, issuer_pem))

// What a Request asks for. `configure` sets up the process. `attach` starts serving a sandbox, and
// comes with a TCP listener and a UDP socket. `amend` replaces the sandbox's configuration.
// `detach` stops serving it but keeps its log, and `forget` drops the log too. `report` returns its
// counters. `tally` returns and resets the VerdictCounts of all sandboxes.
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
  std::string error;  // Why an allowed connection or lookup failed, if it did.
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(LogEntry, (),
                      (sequence, time, protocol, name, address, port, allowed, rule, remedy, error,
                       sent_bytes, received_bytes))

// How often traffic was allowed and denied since the last `tally` request, by protocol.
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
