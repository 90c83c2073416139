#include "node/proxy/driver.hpp"

namespace infill::proxy {

// Two threads may both get here. A lock could deadlock with the loader's own, if a library's
// constructor calls CUDA.
void Symbol::look_up() noexcept {
  // The proxy depends on the real driver under this name, so it is loaded already.
  void* const library = dlopen(INFILL_REAL_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  void* found = library != nullptr ? dlsym(library, name_) : nullptr;
  if (library != nullptr && found == nullptr && older_ != nullptr) found = dlsym(library, older_);
  // The program must not find our failure when it next asks for its own.
  if (found == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  address_.store(found, std::memory_order_relaxed);
  is_known_.store(true, std::memory_order_release);
}

}  // namespace infill::proxy
