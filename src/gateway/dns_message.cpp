#include "gateway/dns_message.hpp"

// Without this macro, ldns defines `bool` and `true` itself.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

#include "base/id.hpp"

namespace space::gateway {
namespace {

constexpr size_t kMaxAliases = 8;
// Limits the addresses so that every reply fits in a 512-byte UDP message.
constexpr size_t kMaxAddresses = 14;

using Allocated = std::unique_ptr<void, decltype(&std::free)>;

std::string text_of(const ldns_rdf* field) {
  const Allocated text{field == nullptr ? nullptr : ldns_rdf2str(field), std::free};
  return text ? to_lower(static_cast<const char*>(text.get())) : "";
}

const ldns_rr* question_of(const ldns_pkt* packet) {
  return ldns_rr_list_rr(ldns_pkt_question(packet), 0);
}

}  // namespace

DnsMessage::DnsMessage(ldns_struct_pkt* packet) : packet_(packet, ldns_pkt_free) {
  if (packet == nullptr) throw Error(Code::internal, "ldns could not make a message");
}

std::optional<DnsMessage> DnsMessage::parse(std::string_view bytes) {
  ldns_pkt* packet = nullptr;
  if (ldns_wire2pkt(&packet, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) !=
      LDNS_STATUS_OK)
    return std::nullopt;
  DnsMessage message{packet};
  if (ldns_rr_list_rr_count(ldns_pkt_question(packet)) != 1) return std::nullopt;
  return message;
}

DnsMessage DnsMessage::question_for(const std::string& name, Type type) {
  ldns_pkt* packet = nullptr;
  ldns_pkt_query_new_frm_str(&packet, (name + '.').c_str(), static_cast<ldns_rr_type>(type),
                             LDNS_RR_CLASS_IN, LDNS_RD);
  DnsMessage question{packet};
  ldns_pkt_set_id(packet, ldns_read_uint16(random_bytes(2).data()));
  return question;
}

std::string DnsMessage::bytes() const {
  uint8_t* wire = nullptr;
  size_t size = 0;
  if (ldns_pkt2wire(&wire, packet_.get(), &size) != LDNS_STATUS_OK)
    throw Error(Code::internal, "ldns could not write a message");
  const Allocated owner{wire, std::free};
  return {reinterpret_cast<const char*>(wire), size};
}

std::string DnsMessage::datagram() const {
  constexpr size_t kMaxDatagramBytes = 512;
  if (std::string whole = bytes(); whole.size() <= kMaxDatagramBytes) return whole;
  const DnsMessage empty = reply(result(), {});
  ldns_pkt_set_tc(empty.packet_.get(), true);
  return empty.bytes();
}

std::string DnsMessage::name() const { return text_of(ldns_rr_owner(question_of(packet_.get()))); }

DnsMessage::Type DnsMessage::type() const {
  const ldns_rr* question = question_of(packet_.get());
  if (ldns_rr_get_class(question) != LDNS_RR_CLASS_IN ||
      ldns_pkt_get_opcode(packet_.get()) != LDNS_PACKET_QUERY)
    return Type::not_a_lookup;
  return static_cast<Type>(ldns_rr_get_type(question));
}

std::string DnsMessage::type_name() const {
  const Allocated text{ldns_rr_type2str(ldns_rr_get_type(question_of(packet_.get()))), std::free};
  return text ? static_cast<const char*>(text.get()) : "";
}

DnsMessage::Result DnsMessage::result() const {
  return static_cast<Result>(ldns_pkt_get_rcode(packet_.get()));
}
bool DnsMessage::is_query() const { return !ldns_pkt_qr(packet_.get()); }
bool DnsMessage::is_truncated() const { return ldns_pkt_tc(packet_.get()); }

bool DnsMessage::answers(const DnsMessage& question) const {
  return !is_query() && ldns_pkt_id(packet_.get()) == ldns_pkt_id(question.packet_.get()) &&
         name() == question.name() && type() == question.type();
}

DnsMessage::Records DnsMessage::records() const {
  const ldns_rr_list* answer = ldns_pkt_answer(packet_.get());
  Records found;
  for (std::string owner = name(); !owner.empty();) {
    if (found.aliases.size() > kMaxAliases)
      throw Error(Code::unavailable, "the name has more than ", kMaxAliases, " aliases");
    const std::string wanted = std::exchange(owner, {});
    for (size_t i = 0; i < ldns_rr_list_rr_count(answer); ++i) {
      const ldns_rr* record = ldns_rr_list_rr(answer, i);
      if (text_of(ldns_rr_owner(record)) != wanted) continue;
      found.ttl = std::min(found.ttl, ldns_rr_ttl(record));
      const std::string value = text_of(ldns_rr_rdf(record, 0));
      const auto kind = static_cast<Type>(ldns_rr_get_type(record));
      if (kind != type()) {
        if (kind == Type::cname) owner = value;
      } else if (kind != Type::a) {
        found.others.emplace_back(ldns_rr_clone(record), ldns_rr_free);
      } else if (const auto address = IpNetwork::parse(value);
                 address && found.addresses.size() < kMaxAddresses) {
        found.addresses.push_back(*address);
      }
    }
    if (!owner.empty()) found.aliases.push_back(owner.substr(0, owner.size() - 1));
  }
  return found;
}

DnsMessage DnsMessage::reply(Result result, const Records& records) const {
  DnsMessage made{ldns_pkt_new()};
  ldns_pkt* packet = made.packet_.get();
  ldns_pkt_set_id(packet, ldns_pkt_id(packet_.get()));
  ldns_pkt_set_qr(packet, true);
  ldns_pkt_set_ra(packet, true);
  ldns_pkt_set_rd(packet, ldns_pkt_rd(packet_.get()));
  ldns_pkt_set_rcode(packet, static_cast<uint8_t>(result));
  const ldns_rr* question = question_of(packet_.get());
  ldns_pkt_push_rr(packet, LDNS_SECTION_QUESTION, ldns_rr_clone(question));
  for (const IpNetwork& address : records.addresses) {
    ldns_rr* record = ldns_rr_new();
    ldns_rr_set_owner(record, ldns_rdf_clone(ldns_rr_owner(question)));
    ldns_rr_set_type(record, LDNS_RR_TYPE_A);
    ldns_rr_set_ttl(record, records.ttl);
    ldns_rr_push_rdf(record, ldns_rdf_new_frm_str(LDNS_RDF_TYPE_A, address.address().c_str()));
    ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, record);
  }
  for (const auto& other : records.others) {
    ldns_rr* record = ldns_rr_clone(other.get());
    ldns_rdf_deep_free(ldns_rr_owner(record));
    ldns_rr_set_owner(record, ldns_rdf_clone(ldns_rr_owner(question)));
    ldns_rr_set_ttl(record, records.ttl);
    ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, record);
  }
  return made;
}

}  // namespace space::gateway
