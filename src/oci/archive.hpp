#pragma once

#include <map>

#include "base/files.hpp"
#include "oci/image_source.hpp"

namespace space::oci {

// An image in a tar file: an OCI layout, or the output of `docker save`. Its layers are read from
// where they are in the file.
class ImageArchive final : public ImageSource {
 public:
  enum class Format : uint8_t { oci, docker };

  // An archive that is compressed as a whole is first expanded into an unnamed file in the folder
  // `scratch`. Past `max_size`, that gives the error `too_long`.
  ImageArchive(Fd file, Format format, fs::path scratch, int64_t max_size)
      : file_(std::move(file)),
        format_(format),
        scratch_(std::move(scratch)),
        max_size_(max_size) {}

  Image find_image(const std::stop_token& stop) override;
  void fetch(const Blob& blob, const Sink& sink, const std::stop_token& stop) override;

 private:
  struct Member {
    int64_t offset = 0;
    int64_t size = 0;
    std::string link;  // The name of another member, if this one is a link.
  };

  void expand(const std::stop_token& stop);
  void list_members(const std::stop_token& stop);
  const Member& member(std::string name) const;
  Blob blob_at(std::string_view path) const;
  Image find_docker_image(const std::stop_token& stop);

  Fd file_;
  Format format_;
  fs::path scratch_;
  int64_t max_size_;
  std::map<std::string, Member> members_;
};

}  // namespace space::oci
