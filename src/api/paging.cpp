#include "api/paging.hpp"

#include "base/crypto.hpp"

namespace space::api {
namespace {

constexpr std::string_view kPrefix = "pc1_";

}  // namespace

Pager::Pager(const http::Exchange& exchange, std::string_view secret, std::string_view collection)
    : key_(hmac_sha256(secret, collection)) {
  if (const auto text = exchange.query("limit")) {
    const auto limit = parse_number<uint16_t>(*text);
    if (!limit) throw invalid_field("limit", "must be a whole number from 0 to 65535");
    if (*limit > 0) limit_ = std::min<size_t>(*limit, 1000);
  }
  if (const auto cursor = exchange.query("cursor")) {
    const std::string_view rest = cursor->substr(std::min(kPrefix.size(), cursor->size()));
    position_ = rest.substr(0, rest.find('.'));
    if (!secrets_equal(*cursor, cursor_for(position_))) {
      throw invalid_field("cursor", "is not a next_cursor of this collection");
    }
  }
}

// A position contains only letters, digits, '-' and '_', so a cursor needs no URL encoding.
std::string Pager::cursor_for(std::string_view position) const {
  return cat(kPrefix, position, '.', to_hex(hmac_sha256(key_, position).substr(0, 16)));
}

http::Response Pager::page(std::string_view data, std::string_view cursor) {
  return {200,
          {{"content-type", "application/json"}},
          cat(R"({"data":[)", data, R"(],"next_cursor":)",
              cursor.empty() ? "null" : cat('"', cursor, '"'), '}')};
}

store::Position newest_first_position(const Pager& pager) {
  const std::string& key = pager.position();
  const size_t dash = key.find('-');
  const auto time = parse_number<int64_t>(key.substr(0, dash));
  return time ? store::Position{Time{Duration{*time}}, key.substr(dash + 1)} : store::Position{};
}

int64_t highest_first_position(const Pager& pager) {
  return parse_number<int64_t>(pager.position()).value_or(INT64_MAX);
}

}  // namespace space::api
