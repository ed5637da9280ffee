#include "gateway/recording/player.hpp"

#include "gateway/recording/tape.hpp"

namespace space::gateway {

const RecordingIndex::Exchange* Player::next(const std::string& key) {
  const std::span<const size_t> places = index_->find(key);
  if (places.empty()) return nullptr;
  const size_t place = *std::partition_point(
      places.begin(), places.end() - 1, [this](size_t each) { return progress_.is_used(each); });
  if (place != places.back()) progress_.mark_used(place);
  return &index_->exchanges()[place];
}

Task<bool> Player::replay(const http::Request& request, const std::string& url, RequestBody& body,
                          Responder& guest) {
  Sha256 key = begin_request_key(request, url);
  while (!body.at_end()) key.add(co_await body.read_some());
  const std::shared_ptr<const RecordingIndex> index = index_;
  const RecordingIndex::Exchange* exchange = next(key.hex());
  if (exchange == nullptr) co_return false;

  auto head = index->read_as<HeadFrame>(exchange->head);
  const http::Headers trailers = from_stored(index->read_as<EndFrame>(exchange->end).trailers);
  guest.start({head.status, from_stored(std::move(head.headers))});
  std::string piece;
  for (const int64_t offset : exchange->data) {
    if (!piece.empty()) co_await guest.write(piece);
    piece = co_await offload([&] { return index->read(offset); });
  }
  co_await guest.finish(piece, trailers);
  co_return true;
}

std::optional<std::string> Player::replay(const std::string& key) {
  const RecordingIndex::Exchange* exchange = next(key);
  if (exchange == nullptr || exchange->data.size() != 1) return std::nullopt;
  return index_->read(exchange->data[0]);
}

}  // namespace space::gateway
