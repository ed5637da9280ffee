// Headers in a form that the binary codec takes. JSON would change bytes that are not UTF-8.
#pragma once

#include "http/message.hpp"
#include "protocol/codec.hpp"
#include "protocol/messages.hpp"

namespace space::gateway {

using StoredHeaders = std::vector<protocol::Variable>;

inline StoredHeaders to_stored(const http::Headers& headers) {
  StoredHeaders stored;
  for (const auto& [name, value] : headers) stored.push_back({name, value});
  return stored;
}

inline http::Headers from_stored(StoredHeaders stored) {
  http::Headers headers;
  for (auto& [name, value] : stored) headers.add(std::move(name), std::move(value));
  return headers;
}

}  // namespace space::gateway
