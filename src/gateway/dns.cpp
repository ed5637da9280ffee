#include "gateway/dns.hpp"

#include <netinet/in.h>

#include "base/defer.hpp"

namespace space::gateway {
namespace {

using Result = DnsMessage::Result;
using Type = DnsMessage::Type;

constexpr Duration kNameServerTimeout = 2s;
constexpr size_t kMaxConcurrentLookups = 64;
constexpr size_t kMaxQueryBytes = 1232;

// Over TCP, each DNS message is preceded by its length in two bytes.
Task<> write_framed(Stream& stream, std::string message) {
  const std::string length{static_cast<char>(message.size() >> 8),
                           static_cast<char>(message.size())};
  co_await stream.write(length, message);
}

// Reads one length-prefixed message. Returns nullopt at the end of the stream, or if the message is
// invalid or longer than `limit`.
Task<std::optional<DnsMessage>> read_framed(Stream& stream, ReadBuffer& buffer, size_t limit) {
  for (size_t wanted = 2; wanted <= limit + 2;) {
    const std::string_view data = buffer.data();
    if (data.size() >= 2)
      wanted = 2 + (static_cast<uint8_t>(data[0]) << 8 | static_cast<uint8_t>(data[1]));
    if (data.size() >= wanted && wanted <= limit + 2) {
      buffer.consume(wanted);
      co_return DnsMessage::parse(data.substr(2, wanted - 2));
    }
    if (wanted <= limit + 2 && !co_await buffer.fill(stream, wanted)) break;
  }
  co_return std::nullopt;
}

// Asks `server` over UDP, and again over TCP if the answer is truncated.
Task<DnsMessage> query_server(Address server, DnsMessage question) {
  Stream udp{Fd{check(::socket(server.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket")}};
  co_await connect(udp, server);
  co_await udp.write(question.bytes());
  std::optional<DnsMessage> answer;
  for (std::string buffer(4096, '\0'); !answer || !answer->answers(question);) {
    const size_t size = co_await udp.read_some(buffer);
    answer = DnsMessage::parse({buffer.data(), size});
  }
  if (!answer->is_truncated()) co_return *answer;
  Stream tcp = co_await connect(server);
  co_return co_await query_over_tcp(tcp, question);
}

Task<DnsMessage> query_any_server(std::vector<Address> servers, std::string name, Type type) {
  for (size_t i = 0;; ++i) {
    try {
      DnsMessage answer = co_await with_deadline(
          kNameServerTimeout, "the name server",
          query_server(servers[i % servers.size()], DnsMessage::question_for(name, type)));
      if (answer.result() == Result::no_error || answer.result() == Result::no_such_name)
        co_return answer;
      throw Error(Code::unavailable, "the name server answered with code ",
                  static_cast<int>(answer.result()));
    } catch (const Error&) {
      if (i >= servers.size()) throw;
    }
  }
}

// The other types are of no use to a guest, or would give it a way round the gateway. For example,
// an HTTPS record has the keys with which a browser hides the name that it connects to.
bool is_forwarded(Type type) {
  constexpr std::array kTypes{Type::a,  Type::ns,  Type::cname, Type::soa,
                              Type::mx, Type::txt, Type::srv,   Type::caa};
  return std::ranges::count(kTypes, type) > 0;
}

// The services of an allowed name are allowed too. They are named like _mongodb._tcp.NAME.
EgressDecision decide_lookup(const EgressRules& rules, const std::string& name, Type type) {
  constexpr size_t kMaxServiceLength = 16;
  const auto labels = split(name, '.');
  const bool is_service = type == Type::srv && labels.size() > 2 && labels[0].starts_with('_') &&
                          labels[0].size() <= kMaxServiceLength &&
                          (labels[1] == "_tcp" || labels[1] == "_udp");
  EgressDecision decision = rules.decide_lookup(name);
  if (decision.allowed || !is_service || rules.denial(name)) return decision;
  return rules.decide_lookup(
      std::string{name.begin() + (labels[2].data() - name.data()), name.end()});
}

// Decides whether the guest may have this answer, by checking its aliases and addresses.
std::optional<EgressDecision> denial_of(SandboxEgress& egress, const DnsMessage::Records& records) {
  for (const std::string& alias : records.aliases) {
    if (auto denial = egress.rules().denial(alias)) return denial;
  }
  for (const IpNetwork& address : records.addresses) {
    if (auto denial = egress.rules().denial(egress.platform_policy(), address, 0)) return denial;
  }
  return std::nullopt;
}

// Returns the answer of a name server or of the recording, or nullopt if the recording has none.
Task<std::optional<DnsMessage>> fetch_answer(SandboxEgress& egress, const DnsMessage& query,
                                             std::string name) {
  const std::string key = cat(query.type_name(), ' ', name);
  if (egress.player()) co_return DnsMessage::parse(egress.player()->replay(key).value_or(""));
  const DnsMessage answer =
      co_await query_any_server(egress.dialer().name_servers(), name, query.type());
  if (Recorder& recorder = egress.recorder(); recorder.is_on()) {
    const uint64_t exchange =
        recorder.begin({now().time_since_epoch().count(), query.type_name(), "dns:" + name,
                        static_cast<int32_t>(answer.result())});
    const std::string bytes = answer.bytes();
    recorder.add(exchange, bytes);
    recorder.end(exchange, {key, std::ssize(bytes)});
  }
  co_return answer;
}

Task<DnsMessage> resolve(SandboxEgress& egress, DnsMessage query) {
  const Type type = query.type();
  if (type != Type::aaaa) co_await egress.throttle_lookup();
  const std::optional<std::string> name = host_name(query.name());
  EgressDecision decision =
      name ? decide_lookup(egress.rules(), *name, type) : EgressDecision{false, "not a host name"};
  if (!decision.allowed) {
    if (type != Type::aaaa) egress.log_decision(Protocol::dns, name.value_or(""), decision);
    co_return query.reply(Result::refused, {});
  }
  if (!is_forwarded(type))
    co_return query.reply(type == Type::not_a_lookup ? Result::not_implemented : Result::no_error,
                          {});

  EgressLog::Entry entry;
  const Defer save{[&] {
    if (entry) egress.log().save(*entry);
  }};
  try {
    const std::optional<DnsMessage> answer = co_await fetch_answer(egress, query, *name);
    const DnsMessage::Records records = answer ? answer->records() : DnsMessage::Records{};
    // The name is checked again, because the rules may have changed during the lookup.
    decision = denial_of(egress, records).value_or(decide_lookup(egress.rules(), *name, type));
    if (!answer)
      decision = {false,
                  cat("the recording ", egress.rules().policy.replay, " has no such lookup")};
    entry = egress.log_decision(Protocol::dns, *name, decision);
    if (!records.addresses.empty()) entry->address = records.addresses[0].address();
    if (!answer || !decision.allowed) co_return query.reply(Result::refused, {});
    for (const IpNetwork& address : records.addresses) egress.resolutions().add(*name, address);
    co_return query.reply(answer->result(), records);
  } catch (const Error& error) {
    entry = egress.log_decision(Protocol::dns, *name, decision);
    entry->error = error.what();
  }
  co_return query.reply(Result::server_failure, {});
}

// A UDP query with its source address and its destination address (IP_PKTINFO). The reply must be
// sent from the address that the guest sent the query to.
struct Datagram {
  std::string bytes = std::string(kMaxQueryBytes, '\0');
  sockaddr_in peer{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> control{};

  template <class Call>
  ssize_t transfer(const Call& call) {
    iovec text{bytes.data(), bytes.size()};
    msghdr message{&peer, sizeof(peer), &text, 1, control.data(), control.size()};
    return call(&message);
  }
};

Task<> answer_datagram(SandboxEgress& egress, int socket, Datagram datagram, DnsMessage query) {
  const DnsMessage reply = co_await resolve(egress, query);
  datagram.bytes = reply.datagram();
  datagram.transfer([socket](msghdr* message) { return ::sendmsg(socket, message, 0); });
}

Task<> receive_datagrams(SandboxEgress& egress, Stream& socket, TaskGroup& lookups) {
  for (;;) {
    co_await lookups.until_below(kMaxConcurrentLookups);
    Datagram datagram;
    const ssize_t size =
        datagram.transfer([&](msghdr* message) { return ::recvmsg(socket.fd(), message, 0); });
    if (size < 0) {
      co_await socket.until_readable();
    } else if (const auto query =
                   DnsMessage::parse({datagram.bytes.data(), static_cast<size_t>(size)});
               query && query->is_query()) {
      lookups.spawn("lookup", answer_datagram(egress, socket.fd(), datagram, *query));
    }
    co_await yield();
  }
}

}  // namespace

Task<std::vector<IpNetwork>> look_up(SandboxEgress& egress, std::string name) {
  const DnsMessage reply = co_await resolve(egress, DnsMessage::question_for(name));
  co_return reply.records().addresses;
}

Task<> look_up_allowed_names(SandboxEgress& egress) {
  constexpr size_t kMaxNames = 32;
  if (!egress.may_look_up_all()) co_return;
  std::vector<std::string> names;
  for (const Destination& place : egress.rules().policy.allow) {
    if (place.kind == Destination::Kind::domain && names.size() < kMaxNames)
      names.push_back(place.name);
  }
  for (const std::string& name : names) co_await look_up(egress, name);
}

Task<DnsMessage> query_over_tcp(Stream& server, DnsMessage question) {
  co_await write_framed(server, question.bytes());
  ReadBuffer buffer;
  const std::optional<DnsMessage> answer = co_await read_framed(server, buffer, UINT16_MAX);
  if (!answer || !answer->answers(question))
    throw Error(Code::unavailable, "the name server's answer makes no sense");
  co_return *answer;
}

Task<> serve_dns_over_udp(SandboxEgress& egress, Stream socket) {
  TaskGroup lookups{co_await boost::asio::this_coro::executor};
  co_await finally(receive_datagrams(egress, socket, lookups), lookups.stop());
}

Task<> serve_dns_over_tcp(SandboxEgress& egress, Stream& guest) {
  guest.set_read_timeout(10s);
  guest.set_write_timeout(10s);
  for (ReadBuffer buffer;;) {
    const std::optional<DnsMessage> query = co_await read_framed(guest, buffer, kMaxQueryBytes);
    if (!query || !query->is_query()) co_return;
    const DnsMessage reply = co_await resolve(egress, *query);
    co_await write_framed(guest, reply.bytes());
  }
}

}  // namespace space::gateway
