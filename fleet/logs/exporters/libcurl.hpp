#pragma once

#include <curl/curl.h>

#include <infill/error.hpp>

#include "base/process/shared_library.hpp"

namespace infill::fleet {

/// The functions of libcurl that infill calls. The library is loaded on first use, because it
/// brings some twenty others, which would add over 4 MB to the memory of every command.
struct Libcurl {
  /// @throws InputError if the library is not installed.
  [[nodiscard]] static const Libcurl& get() {
    static const Libcurl functions;
    return functions;
  }

  void* library = open();
  decltype(&curl_easy_init) easy_init = find<decltype(&curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_cleanup) easy_cleanup =
      find<decltype(&curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(&curl_easy_setopt) easy_setopt = find<decltype(&curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_perform) easy_perform =
      find<decltype(&curl_easy_perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) easy_getinfo =
      find<decltype(&curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_strerror) easy_strerror =
      find<decltype(&curl_easy_strerror)>("curl_easy_strerror");
  decltype(&curl_url) url = find<decltype(&curl_url)>("curl_url");
  decltype(&curl_url_cleanup) url_cleanup = find<decltype(&curl_url_cleanup)>("curl_url_cleanup");
  decltype(&curl_url_dup) url_dup = find<decltype(&curl_url_dup)>("curl_url_dup");
  decltype(&curl_url_get) url_get = find<decltype(&curl_url_get)>("curl_url_get");
  decltype(&curl_url_set) url_set = find<decltype(&curl_url_set)>("curl_url_set");
  decltype(&curl_free) free = find<decltype(&curl_free)>("curl_free");

 private:
  template <class Pointer>
  [[nodiscard]] Pointer find(const char* name) const noexcept {
    return find_function<Pointer>(library, name);
  }

  static void* open() {
    void* const loaded = dlopen("libcurl.so.4", RTLD_NOW);
    if (loaded == nullptr || dlsym(loaded, "curl_url") == nullptr)
      throw InputError(loader_error() +
                       ". Install libcurl 7.62 or newer, such as Debian's libcurl4");
    return loaded;
  }
};

}  // namespace infill::fleet
