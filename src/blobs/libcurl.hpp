#pragma once

#include <curl/curl.h>

#include <memory>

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
