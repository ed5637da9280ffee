#include "gateway/dns.hpp"

#include <netinet/in.h>

namespace space::gateway {
namespace {

using Result = DnsMessage::Result;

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

Task<DnsMessage> query_any_server(std::vector<Address> servers, std::string name) {
  for (size_t i = 0;; ++i) {
    try {
      DnsMessage answer = co_await with_deadline(
          kNameServerTimeout, "the name server",
          query_server(servers[i % servers.size()], DnsMessage::question_for(name)));
      if (answer.result() == Result::no_error || answer.result() == Result::no_such_name)
        co_return answer;
      throw Error(Code::unavailable, "the name server answered with code ",
                  static_cast<int>(answer.result()));
    } catch (const Error&) {
      if (i >= servers.size()) throw;
    }
  }
}

// Decides whether the guest may have this answer, by checking its aliases and addresses. The name
// is checked again too, because the rules may have changed during the lookup.
EgressDecision check_answer(SandboxEgress& egress, const std::string& name,
                            const DnsMessage::Records& records) {
  const EgressRules& rules = egress.rules();
  for (const std::string& alias : records.aliases) {
    if (auto denial = rules.denial(alias)) return *denial;
  }
  for (const IpNetwork& address : records.addresses) {
    if (auto denial = rules.denial(egress.dialer().platform_policy(), address, 0)) return *denial;
  }
  return rules.decide_lookup(name);
}

Task<DnsMessage> resolve(SandboxEgress& egress, DnsMessage query) {
  if (query.type() != DnsMessage::Type::aaaa) co_await egress.throttle_lookup();
  const std::optional<std::string> name = host_name(query.name());
  const bool wants_address = query.type() == DnsMessage::Type::a;
  EgressDecision decision =
      name ? egress.rules().decide_lookup(*name) : EgressDecision{false, "not a host name"};

  if (!decision.allowed) {
    if (query.type() != DnsMessage::Type::aaaa)
      egress.log_decision(Protocol::dns, name.value_or(""), decision);
    co_return query.reply(Result::refused, {});
  }
  if (!wants_address)
    co_return query.reply(
        query.type() == DnsMessage::Type::aaaa ? Result::no_error : Result::not_implemented, {});
  try {
    const DnsMessage answer = co_await query_any_server(egress.dialer().name_servers(), *name);
    const DnsMessage::Records records = answer.records();
    decision = check_answer(egress, *name, records);
    const SandboxEgress::Entry entry = egress.log_decision(Protocol::dns, *name, decision);
    if (!records.addresses.empty()) entry->address = records.addresses[0].address();
    if (!decision.allowed) co_return query.reply(Result::refused, {});
    for (const IpNetwork& address : records.addresses) egress.remember_resolution(*name, address);
    co_return query.reply(answer.result(), records);
  } catch (const Error& error) {
    egress.log_decision(Protocol::dns, *name, decision)->error = error.what();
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
  datagram.bytes = reply.bytes();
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
