#pragma once

#include <dlfcn.h>

#include "base/error.hpp"

namespace space {

// A shared library that is loaded only when it is needed. Its own libraries would otherwise cost
// every command its start-up time, and every server its memory.
class SharedLibrary {
 protected:
  // `if_missing` is the whole message.
  SharedLibrary(const char* file, const char* if_missing)
      : handle_(::dlopen(file, RTLD_NOW)), if_missing_(if_missing) {}

  template <class Function>
  Function* find(const char* name) const {
    void* address = handle_ == nullptr ? nullptr : ::dlsym(handle_, name);
    if (address == nullptr) throw Error(Code::failed_precondition, if_missing_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
  const char* if_missing_;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is being declared.
#define SPACE_FROM_LIBRARY(member, name) decltype(&(name)) member = find<decltype(name)>(#name)

}  // namespace space
