#pragma once

#include "gateway/recording/progress.hpp"
#include "gateway/recording/recording_index.hpp"
#include "gateway/relay/exchange.hpp"

namespace space::gateway {

// Answers one sandbox from a recording. A request that was recorded several times gets those
// answers in order, and from then on the last.
class Player {
 public:
  Player(std::shared_ptr<const RecordingIndex> index, Progress& progress)
      : index_(std::move(index)), progress_(progress) {
    progress.follow(name());
  }

  const std::string& name() const { return index_->name(); }

  // Returns false if the request was not recorded.
  Task<bool> replay(const http::Request& request, const std::string& url, RequestBody& body,
                    Responder& guest);
  // Returns the body of a small exchange, if it was recorded.
  std::optional<std::string> replay(const std::string& key);

 private:
  const RecordingIndex::Exchange* next(const std::string& key);

  std::shared_ptr<const RecordingIndex> index_;
  Progress& progress_;
};

}  // namespace space::gateway
