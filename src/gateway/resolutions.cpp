#include "gateway/resolutions.hpp"

namespace space::gateway {

void Resolutions::open(Fd file) {
  for (const auto& [number, text] : file_.open(std::move(file))) {
    const size_t space = text.find(' ');
    if (const auto address = IpNetwork::parse(text.substr(0, space)))
      insert(number, {*address, text.substr(space + 1)});
  }
}

void Resolutions::close() {
  numbers_.clear();
  by_age_.clear();
  file_.close();
}

void Resolutions::insert(int64_t number, const Resolution& resolution) {
  by_age_.erase(std::exchange(numbers_[resolution], number));
  by_age_[number] = resolution;
  while (by_age_.begin()->first <= number - kMaxResolutions)
    numbers_.erase(by_age_.extract(by_age_.begin()).mapped());
}

void Resolutions::add(const std::string& name, const IpNetwork& address) {
  const int64_t number = by_age_.empty() ? 1 : by_age_.rbegin()->first + 1;
  // A name that is looked up all the time must not push all the others out.
  const auto known = numbers_.find({address, name});
  if (known != numbers_.end() && known->second > number - kMaxResolutions / 2) return;
  insert(number, {address, name});
  file_.put(number, cat(address.address(), ' ', name));
}

std::vector<std::string> Resolutions::names_of(const IpNetwork& address) const {
  std::vector<std::string> names;
  for (auto at = numbers_.lower_bound({address, ""});
       at != numbers_.end() && at->first.first == address; ++at)
    names.push_back(at->first.second);
  return names;
}

}  // namespace space::gateway
