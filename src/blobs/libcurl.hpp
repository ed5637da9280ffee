#pragma once

#include <curl/curl.h>

#include <memory>
#include <mutex>
#include <vector>

#include "base/library.hpp"

namespace space::blobs {

// The libcurl functions that the clients of S3 and of registries use. The library is loaded on
// first use.
struct Libcurl : SharedLibrary {
  Libcurl() : SharedLibrary("libcurl.so.4", "S3 and registries need libcurl.so.4: install curl") {
    find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
  }

  SPACE_FROM_LIBRARY(init, curl_easy_init);
  SPACE_FROM_LIBRARY(reset, curl_easy_reset);
  SPACE_FROM_LIBRARY(setopt, curl_easy_setopt);
  SPACE_FROM_LIBRARY(perform, curl_easy_perform);
  SPACE_FROM_LIBRARY(getinfo, curl_easy_getinfo);
  SPACE_FROM_LIBRARY(strerror, curl_easy_strerror);
  SPACE_FROM_LIBRARY(cleanup, curl_easy_cleanup);
  SPACE_FROM_LIBRARY(append, curl_slist_append);
  SPACE_FROM_LIBRARY(free_list, curl_slist_free_all);
};

inline const Libcurl& libcurl() {
  static const Libcurl loaded;
  return loaded;
}

// Keeps libcurl's handles between requests, because a handle keeps its connections open. It is
// thread-safe.
class CurlPool {
 public:
  // Returns a handle with no options set. When it is destroyed, it goes back to the pool without
  // them, and so without its pointers to the caller's variables.
  std::shared_ptr<CURL> take() {
    const std::scoped_lock lock{mutex_};
    if (idle_.empty()) idle_.emplace_back(libcurl().init(), libcurl().cleanup);
    CURL* handle = idle_.back().release();
    idle_.pop_back();
    if (handle == nullptr) throw Error(Code::internal, "libcurl could not start");
    return {handle, [this](CURL* used) {
              libcurl().reset(used);
              const std::scoped_lock returning{mutex_};
              idle_.emplace_back(used, libcurl().cleanup);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>> idle_;
};

// The header lines of a request.
class HeaderList {
 public:
  void add(const std::string& line) {
    list_.reset(libcurl().append(list_.release(), line.c_str()));
  }
  curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> list_{nullptr, libcurl().free_list};
};

}  // namespace space::blobs
