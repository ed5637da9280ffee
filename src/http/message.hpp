#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/stream.hpp"

namespace space::http {

// The header fields of a message, in order. Callers must pass names in lower case.
class Headers {
 public:
  using Field = std::pair<std::string, std::string>;

  Headers() = default;
  Headers(std::initializer_list<Field> fields) : fields_(fields) {}

  void add(std::string name, std::string value) {
    fields_.emplace_back(std::move(name), std::move(value));
  }
  void remove(std::string_view name) {
    std::erase_if(fields_, [name](const Field& field) { return field.first == name; });
  }
  // Returns the value of the first field with that name.
  std::optional<std::string_view> get(std::string_view name) const;
  // True if any field of that name lists `token`, ignoring the field's letter case and `;`
  // parameters. `token` must be in lower case.
  bool lists(std::string_view name, std::string_view token) const;
  // Appends the fields in wire format. Throws if a value contains CR, LF or NUL, which would allow
  // header injection.
  void serialize(std::string& out) const;

  bool empty() const { return fields_.empty(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  std::vector<Field> fields_;
};

struct Request {
  std::string method;
  std::string target;  // The path and the query, as they go on the wire.
  Headers headers;
  std::string body;  // Only for clients. A server reads the body through its Exchange.
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

// These return the start line and the headers as they go on the wire, ending with the blank line.
std::string request_head(const Request& request);
std::string response_head(int status, const Headers& headers);

Response json_response(int status, const json::value& body);
Response text_response(int status, std::string body);

// Returns the line that precedes a chunk of `size` bytes in a chunked body.
std::string chunk_header(size_t size);
// Writes one chunk of a chunked body. An empty chunk ends the body.
Task<> write_chunk(Stream& stream, std::string_view data);
// Percent-encodes `text` for use as a query value. Slashes are left as they are.
std::string percent_encode(std::string_view text);
// Decodes percent escapes, and `+` as a space. Invalid escapes are left unchanged.
std::string percent_decode(std::string_view text);

// Parses a Range header of the form bytes=FIRST-[LAST] or bytes=-COUNT, for a file of `size` bytes.
// Returns the half-open range [begin, end), or nullopt if the header has another form or selects no
// bytes. The whole file should then be sent.
std::optional<std::pair<uint64_t, uint64_t>> range_of(std::string_view header, uint64_t size);

// The path segments and query parameters of a request, percent-decoded.
struct Target {
  std::vector<std::string> segments;
  std::map<std::string, std::string, std::less<>> query;

  static Target parse(std::string_view text);
};

}  // namespace space::http
