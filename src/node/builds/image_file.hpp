#pragma once

#include "node/builds/build_env.hpp"
#include "tar/tar.hpp"

namespace space::node {

// Counts entries, and throws at the first that is past a limit.
class SizeCounter {
 public:
  SizeCounter(ImageLimits limits, std::string subject)
      : limits_(limits), subject_(std::move(subject)) {}
  void count(tar::Entry entry);

 private:
  ImageLimits limits_;
  std::string subject_;
  int64_t files_ = 0;
  int64_t bytes_ = 0;
};

// Turns a folder into an image file in the library. The release has only the fields of its file.
Task<Release> make_image(const BuildEnv& build_env, BuildSession& session, fs::path root);

// The same for a guest's tar archive of its root, which is not trusted.
Task<Release> make_image_from_archive(const BuildEnv& build_env, BuildSession& session,
                                      fs::path archive);

}  // namespace space::node
