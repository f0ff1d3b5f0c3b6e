#include "base/buffer.h"

#include <mimalloc.h>

namespace squall {

constexpr size_t kCacheLineBytes = 64;

#ifdef SQUALL_SANITIZED
// The address sanitizer watches only the standard allocator, so a sanitized build uses that instead
// of mimalloc.
void* allocate_bytes(size_t bytes) {
  return operator new(bytes, std::align_val_t{kCacheLineBytes});
}
void free_bytes(void* memory) { operator delete(memory, std::align_val_t{kCacheLineBytes}); }
#else
void* allocate_bytes(size_t bytes) {
  void* memory = mi_malloc_aligned(bytes, kCacheLineBytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void free_bytes(void* memory) { mi_free(memory); }
#endif

void keep_freed_pages() { mi_option_set(mi_option_purge_delay, /*milliseconds*/ 60000); }

}  // namespace squall
