// The messages between the server and its gateway process. The server sends a Request and the
// gateway replies with a Report, each as JSON in a Data frame. Both processes run the same binary,
// so the messages need no version.
#pragma once

#include <map>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "model/ids.hpp"

namespace space::gateway {

// The descriptors that the gateway inherits. The first carries the frames, and the second carries
// the files and sockets that accompany a request.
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
  // These apply to the node.
  int64_t processes = 0;  // 0 chooses by the number of processors.
  int64_t cache_mib = 10240;
  int64_t keep_free_bytes = 0;  // The cache stores nothing that would leave less on its disk.
};
BOOST_DESCRIBE_STRUCT(Settings, (),
                      (opened_ranges, api_ports, resolv_conf, proxy, proxy_by_name, connections,
                       lookups_per_second, mib_per_second, processes, cache_mib, keep_free_bytes))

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

// The gateway can open no file of the data folder, so it is given descriptors: a sandbox's two
// listening sockets, the files of its log and of its DNS answers, its organisation's cache folder,
// and the recording to write or to replay.
BOOST_DEFINE_FIXED_ENUM_CLASS(Attachment, uint8_t, tcp, dns, log, resolutions, cache, journal,
                              replay, progress)
using Attachments = std::map<Attachment, Fd>;

// What a Request asks for. `configure` sets up the process. `attach` starts serving a sandbox.
// `amend` replaces the sandbox's configuration, with its cache and its recording.
// `detach` stops serving it but keeps its counters, and `forget` drops those too. `report` returns
// its counters. `tally` returns and resets the VerdictCounts of all sandboxes.
BOOST_DEFINE_FIXED_ENUM_CLASS(Verb, uint8_t, configure, attach, amend, detach, forget, report,
                              tally)

struct Request {
  Verb verb = Verb::report;
  std::optional<SandboxId> sandbox;
  std::optional<Settings> settings;
  std::optional<EgressConfig> charter;
  bool with_log = false;
  std::vector<Attachment> attachments;  // In the order in which they have been sent.
  int64_t journal_max_bytes = 0;
  int64_t process_number = 0;
};
BOOST_DESCRIBE_STRUCT(Request, (),
                      (verb, sandbox, settings, charter, with_log, attachments, journal_max_bytes,
                       process_number))

BOOST_DEFINE_FIXED_ENUM_CLASS(Protocol, uint8_t, dns, tcp, tls, http, https)

struct LogEntry {
  static constexpr size_t kMaxKept = 500;  // For each sandbox.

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
  // If interception may be why the connection failed: the exemption that would let it through.
  std::string exemption;
};
BOOST_DESCRIBE_STRUCT(LogEntry, (),
                      (sequence, time, protocol, name, address, port, allowed, rule, remedy, error,
                       sent_bytes, received_bytes, exemption))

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
