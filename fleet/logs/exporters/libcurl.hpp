#pragma once

#include <curl/curl.h>

#include <infill/error.hpp>

#include "base/process/shared_library.hpp"

namespace infill::fleet {

/// The functions of libcurl that infill calls. The library is loaded on first use, because it
/// brings some twenty others, which would add half to the memory of every command.
struct Libcurl {
  /// @throws InputError if the library is not installed.
  [[nodiscard]] static const Libcurl& get() {
    static const Libcurl functions;
    return functions;
  }

  void* library = open();
#define INFILL_CURL(name) \
  decltype(&curl_##name) name = find_function<decltype(&curl_##name)>(library, "curl_" #name)
  INFILL_CURL(easy_init);
  INFILL_CURL(easy_cleanup);
  INFILL_CURL(easy_setopt);
  INFILL_CURL(easy_perform);
  INFILL_CURL(easy_getinfo);
  INFILL_CURL(easy_strerror);
  INFILL_CURL(url);
  INFILL_CURL(url_cleanup);
  INFILL_CURL(url_dup);
  INFILL_CURL(url_get);
  INFILL_CURL(url_set);
  INFILL_CURL(free);
#undef INFILL_CURL

 private:
  static void* open() {
    void* const loaded = dlopen("libcurl.so.4", RTLD_NOW);
    if (loaded == nullptr || dlsym(loaded, "curl_url") == nullptr)
      throw InputError(loader_error() +
                       ". Install libcurl 7.62 or newer, such as Debian's libcurl4");
    return loaded;
  }
};

}  // namespace infill::fleet
