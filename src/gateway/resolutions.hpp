#pragma once

#include "gateway/ring_file.hpp"
#include "model/destination.hpp"

namespace space::gateway {

// The addresses that our DNS resolver has given one guest, with their names. Programs cache answers
// far beyond their TTL, so a resolution does not expire. It is kept until newer ones evict it.
class Resolutions {
 public:
  // Adds the resolutions in `file`, and keeps later ones there too.
  void open(Fd file);
  void close();

  void add(const std::string& name, const IpNetwork& address);
  std::vector<std::string> names_of(const IpNetwork& address) const;

 private:
  using Resolution = std::pair<IpNetwork, std::string>;
  static constexpr int64_t kMaxResolutions = 4096;

  void insert(int64_t number, const Resolution& resolution);

  std::map<Resolution, int64_t> numbers_;
  std::map<int64_t, Resolution> by_age_;
  RingFile file_{kMaxResolutions, 320};
};

}  // namespace space::gateway
