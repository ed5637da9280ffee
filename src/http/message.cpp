#include "http/message.hpp"

#include <boost/url/parse.hpp>

#include "http/reader.hpp"

namespace space::http {

std::optional<std::string_view> Headers::get(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::first);
  if (found == fields_.end()) return std::nullopt;
  return found->second;
}

bool Headers::lists(std::string_view name, std::string_view token) const {
  for (const auto& [field, value] : fields_) {
    if (field != name) continue;
    for (const std::string_view item : split(value, ',')) {
      if (to_lower(trim(item.substr(0, item.find(';')))) == token) return true;
    }
  }
  return false;
}

void Headers::serialize(std::string& out) const {
  constexpr std::string_view kLineBreakers{"\r\n\0", 3};
  for (const auto& [name, value] : fields_) {
    if (value.find_first_of(kLineBreakers) != std::string::npos) {
      throw Error(Code::invalid_argument, "the header ", name, " contains a line break");
    }
    out.append(name).append(": ").append(value).append("\r\n");
  }
}

std::string request_head(const Request& request) {
  std::string head = cat(request.method, ' ', request.target, " HTTP/1.1\r\n");
  request.headers.serialize(head);
  return head + "\r\n";
}

std::string response_head(int status, const Headers& headers) {
  std::string head = cat("HTTP/1.1 ", status, ' ', reason_phrase(status), "\r\n");
  headers.serialize(head);
  return head + "\r\n";
}

Response json_response(int status, const json::value& body) {
  return {status, {{"content-type", "application/json"}}, to_text(body)};
}

Response text_response(int status, std::string body) {
  return {status, {{"content-type", "text/plain; charset=utf-8"}}, std::move(body)};
}

std::string chunk_header(size_t size) {
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), size, 16).ptr;
  return cat(std::string_view{digits.data(), end}, "\r\n");
}

Task<> write_chunk(Stream& stream, std::string_view data) {
  co_await stream.write(chunk_header(data.size()), data, "\r\n");
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char& c : text) {
    const std::string_view one{&c, 1};
    encoded += is_alphanumeric_or(one, "-._~/") ? std::string{one} : '%' + to_hex(one);
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = text[at] == '+' ? ' ' : text[at];
    if (text[at] == '%' && digits.size() == 2 && is_lower_hex(to_lower(digits)))
      at += std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin();
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::optional<std::pair<uint64_t, uint64_t>> range_of(std::string_view header, uint64_t size) {
  const size_t dash = header.find('-');
  if (!header.starts_with("bytes=") || dash == std::string::npos) return std::nullopt;
  const auto first = parse_number<uint64_t>(header.substr(6, dash - 6));
  const auto last = parse_number<uint64_t>(header.substr(dash + 1));
  if (dash == 6 && last > 0 && size > 0) return std::pair{size - std::min(*last, size), size};
  if (!first || *first >= size || (last ? *last < *first : dash + 1 < header.size()))
    return std::nullopt;
  return std::pair{*first, std::min(last.value_or(size), size - 1) + 1};
}

Target Target::parse(std::string_view text) {
  // Percent-encode the characters that browsers send unescaped although RFC 3986 forbids them.
  std::string strict;
  for (const char& c : text) {
    strict += std::string_view{"[]{}|^`\"<>\\"}.find(c) == std::string_view::npos
                  ? std::string(1, c)
                  : '%' + to_hex({&c, 1});
  }
  const auto url = boost::urls::parse_origin_form(strict);
  if (!url) throw Error(Code::invalid_argument, "the request target is not a valid path and query");
  Target target;
  for (std::string segment : url->segments()) target.segments.push_back(std::move(segment));
  for (const auto& parameter : url->params()) target.query.emplace(parameter.key, parameter.value);
  return target;
}

}  // namespace space::http
