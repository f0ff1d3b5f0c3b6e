#include "base/buffer.h"

#include <mimalloc.h>

namespace squall {

void* allocate_bytes(size_t bytes) {
  constexpr size_t kCacheLineBytes = 64;
  void* memory = mi_malloc_aligned(bytes, kCacheLineBytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void free_bytes(void* memory) { mi_free(memory); }

void keep_freed_pages() { mi_option_set(mi_option_purge_delay, /*milliseconds*/ 60000); }

}  // namespace squall
