#include "guest/docker/api.hpp"

#include "base/socket.hpp"
#include "guest/docker/layout.hpp"

namespace space::guest::docker {

// With HTTP/1.0, the body is simply all that follows the head. A full client would not fit in the
// agent.
Task<json::value> ask(const char* method, std::string path) {
  constexpr size_t kMaxAnswerBytes = 16 * kMiB;
  Stream daemon = co_await connect(Address::of_path(kSocket));
  const std::string request = cat(method, ' ', path, " HTTP/1.0\r\nContent-Length: 0\r\n\r\n");
  co_await daemon.write(request);
  ReadBuffer buffer;
  while (co_await buffer.fill(daemon)) {
    if (buffer.data().size() > kMaxAnswerBytes)
      throw Error(Code::too_large, "Docker's answer to ", path, " is too long");
  }
  const std::string_view answer = buffer.data();
  const size_t end_of_head = answer.find("\r\n\r\n");
  if (end_of_head == std::string_view::npos)
    throw Error(Code::unavailable, "Docker did not answer");
  const std::string_view body = trim(answer.substr(end_of_head));
  const bool is_json = body.starts_with('{') || body.starts_with('[');
  json::value value = is_json ? parse_json(body, "Docker's answer") : json::value();
  if (parse_number<int>(answer.substr(answer.find(' ') + 1, 3)).value_or(500) >= 400)
    throw Error(Code::failed_precondition,
                is_json ? value.at("message").as_string().c_str() : body);
  co_return value;
}

}  // namespace space::guest::docker
