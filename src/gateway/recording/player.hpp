#pragma once

#include "gateway/recording/recording_index.hpp"
#include "gateway/relay/exchange.hpp"

namespace space::gateway {

// Answers one sandbox from a recording. A request that was recorded several times gets those
// answers in order, and from then on the last.
class Player {
 public:
  explicit Player(std::shared_ptr<const RecordingIndex> index) : index_(std::move(index)) {}

  const std::string& name() const { return index_->name(); }
  // Switches to a later state of the same recording, and keeps its place.
  void use(std::shared_ptr<const RecordingIndex> index) { index_ = std::move(index); }

  // Returns false if the request was not recorded.
  Task<bool> replay(const http::Request& request, const std::string& url, RequestBody& body,
                    Responder& guest);
  // Returns the body of a small exchange, if it was recorded.
  std::optional<std::string> replay(const std::string& key);

 private:
  const RecordingIndex::Exchange* next(const std::string& key);

  std::shared_ptr<const RecordingIndex> index_;
  std::map<std::string, size_t> uses_;
};

}  // namespace space::gateway
