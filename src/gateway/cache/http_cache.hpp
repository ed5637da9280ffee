#pragma once

#include <functional>

#include "gateway/cache/cache_entry.hpp"
#include "gateway/messages.hpp"
#include "gateway/relay/exchange.hpp"

namespace space::gateway {

// Sends the request to its site, with the headers that it has at that moment.
using Fetch = std::function<Task<>(Responder&)>;

// One organisation's HTTP cache, as one sandbox uses it. It is a folder that all gateway processes
// share. The node keeps it within its size.
class HttpCache {
 public:
  HttpCache(Fd folder, const Settings& settings)
      : folder_(std::move(folder)), settings_(settings) {}

  // Answers a request, from the cache if HTTP's rules allow that. Of the requests that want a URL
  // at the same moment, one fetches it and the others read along.
  Task<> serve(http::Request& request, const std::string& url, bool has_body, const Fetch& fetch,
               Responder& responder);

 private:
  class Filler;

  Task<std::unique_ptr<CacheEntry>> find(const std::string& name);
  std::unique_ptr<CacheEntry> open(const std::string& name) const;
  bool has_room_for(int64_t total_bytes, int64_t more_bytes) const;
  void note_uncacheable(const std::string& name);

  Fd folder_;
  const Settings& settings_;
  // The files whose URL lately had an answer that could not be stored. Requests for those neither
  // create a file nor wait for each other.
  std::map<std::string, Time> uncacheable_;
};

}  // namespace space::gateway
