// The shim's own memory. It comes from the kernel, so the job's heap is never touched.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <new>
#include <utility>

namespace oomtape::shim {

inline std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

// `count` zeroed objects that cost nothing until touched, or null.
template <class T>
T* map_array(std::size_t count) {
  void* pages = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, count * sizeof(T), MADV_NOHUGEPAGE);  // one touch must not cost 2 MiB
  return static_cast<T*>(pages);
}

template <class T>
void unmap_array(T* array, std::size_t count) {
  if (array != nullptr) munmap(array, count * sizeof(T));
}

// Zeroed room that is never given back, or null. Small objects share pages, because an event visits
// a dozen of them, and a page that the job has pushed out of the TLB costs more than the visit.
void* lasting_room(std::size_t size, std::size_t alignment);

// An object that is never destroyed, because the job's threads may use it while the job exits.
template <class T, class... Args>
T* make_lasting(Args&&... args) {
  void* place = lasting_room(sizeof(T), alignof(T));
  return place != nullptr ? new (place) T(std::forward<Args>(args)...) : nullptr;
}

}  // namespace oomtape::shim
