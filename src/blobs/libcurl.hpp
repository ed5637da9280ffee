// libcurl, loaded on first use. It brings thirty libraries, which would otherwise cost every
// command its start-up time and every server its memory, with or without S3.
#pragma once

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/error.hpp"

namespace space::blobs {

class Libcurl {
  template <class Function>
  Function* find(const char* name) const {
    void* address = library_ == nullptr ? nullptr : ::dlsym(library_, name);
    if (address == nullptr)
      throw Error(Code::failed_precondition, "S3 needs libcurl.so.4: install curl");
    return reinterpret_cast<Function*>(address);
  }

  void* library_ = ::dlopen("libcurl.so.4", RTLD_NOW);

 public:
  Libcurl() { find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT); }

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is being declared.
#define SPACE_FROM_LIBCURL(member, name) decltype(&(name)) member = find<decltype(name)>(#name)
  SPACE_FROM_LIBCURL(init, curl_easy_init);
  SPACE_FROM_LIBCURL(reset, curl_easy_reset);
  SPACE_FROM_LIBCURL(setopt, curl_easy_setopt);
  SPACE_FROM_LIBCURL(perform, curl_easy_perform);
  SPACE_FROM_LIBCURL(getinfo, curl_easy_getinfo);
  SPACE_FROM_LIBCURL(strerror, curl_easy_strerror);
  SPACE_FROM_LIBCURL(cleanup, curl_easy_cleanup);
  SPACE_FROM_LIBCURL(append, curl_slist_append);
  SPACE_FROM_LIBCURL(free_list, curl_slist_free_all);
#undef SPACE_FROM_LIBCURL
};

inline const Libcurl& libcurl() {
  static const Libcurl loaded;
  return loaded;
}

}  // namespace space::blobs
