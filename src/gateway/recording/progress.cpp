#include "gateway/recording/progress.hpp"

#include "base/files.hpp"
#include "base/sparse.hpp"

namespace space::gateway {

void Progress::follow(const std::string& name) {
  if (heading_ == name + '\n') return;
  heading_ = name + '\n';
  marks_.clear();
  if (!file_) return;
  const std::string stored = read_up_to(file_, 0, size_of(file_));
  if (stored.starts_with(heading_)) {
    marks_ = stored.substr(heading_.size());
  } else if (::ftruncate(file_.get(), 0) != 0 ||
             ::pwrite(file_.get(), heading_.data(), heading_.size(), 0) != std::ssize(heading_)) {
    file_ = Fd{};
  }
}

void Progress::mark_used(size_t place) {
  if (place >= marks_.size()) marks_.resize(place + 1);
  marks_[place] = 1;
  if (file_)
    std::ignore =
        ::pwrite(file_.get(), &marks_[place], 1, static_cast<off_t>(heading_.size() + place));
}

}  // namespace space::gateway
