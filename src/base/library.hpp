#pragma once

#include <dlfcn.h>

#include "base/error.hpp"

namespace space {

// The base class for a shared library that is loaded with dlopen on first use. Linking it normally
// would load its dependencies too, which would slow the start of every command and add to every
// server's memory.
class SharedLibrary {
 protected:
  // `if_missing` is the error message for a library or a function that cannot be found.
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
