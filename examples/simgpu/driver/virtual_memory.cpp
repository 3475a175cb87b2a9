// Virtual memory management: physical memory, address ranges, and mappings between them.
#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "examples/simgpu/driver/driver.h"

using namespace simgpu;

namespace {

constexpr Bytes kGranularity = 2 * kMiB;

// What the file behind a shareable handle holds.
struct SharedPhysical {
  pid_t owner;
  CUmemGenericAllocationHandle handle;
  CUmemAllocationProp properties;
  Bytes size;
};

bool whole_granules(Bytes size) { return size != 0 && size % kGranularity == 0; }

template <typename Body>
CUresult with_physical(CUmemGenericAllocationHandle handle, Body body) {
  return with_driver([&](Driver& driver) {
    Physical* physical = driver.physicals.get(handle);
    return physical != nullptr && physical->references > 0 ? body(driver, *physical)
                                                           : CUDA_ERROR_INVALID_VALUE;
  });
}

void free_if_unused(Driver& driver, CUmemGenericAllocationHandle handle) {
  const Physical& physical = *driver.physicals.get(handle);
  if (physical.references == 0 && physical.mappings == 0) driver.physicals.erase(handle);
}

bool is_reserved(const Driver& driver, CUdeviceptr address, Bytes size) {
  auto reservation = driver.reservations.upper_bound(address);
  if (reservation == driver.reservations.begin()) return false;
  --reservation;
  return address + size <= reservation->first + reservation->second;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*, int) {
  return answer(granularity, kGranularity);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment,
                             CUdeviceptr /*hint*/, unsigned long long /*flags*/) {
  if (address == nullptr || !whole_granules(size)) return CUDA_ERROR_INVALID_VALUE;
  if (std::max(size, alignment) > kMaxRequest) return CUDA_ERROR_OUT_OF_MEMORY;
  return with_driver([&](Driver& driver) {
    const Bytes slack = std::max(alignment, kGranularity);
    const CUdeviceptr mapped = map_addresses(size + slack, PROT_NONE);
    if (mapped == 0) return CUDA_ERROR_OUT_OF_MEMORY;
    const CUdeviceptr start = round_up(mapped, slack);
    if (start != mapped) munmap(to_pointer(mapped), start - mapped);
    munmap(to_pointer(start + size), mapped + slack - start);
    driver.reservations[start] = size;
    return answer(address, start);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return with_driver([&](Driver& driver) {
    const auto found = driver.reservations.find(address);
    if (found == driver.reservations.end() || found->second != size ||
        driver.overlaps(address, size)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    munmap(to_pointer(address), size);
    driver.reservations.erase(found);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  if (handle == nullptr || properties == nullptr || !whole_granules(size)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if ((properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) != 0) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  return with_driver([&](Driver& driver) {
    const std::optional<Account> account = driver.account_of(properties->location);
    if (!account) return CUDA_ERROR_INVALID_DEVICE;
    Charge charge(*account);
    if (!charge.grow(size)) return CUDA_ERROR_OUT_OF_MEMORY;
    return answer(handle, driver.physicals.add({*properties, size, std::move(charge)}));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return with_physical(handle, [&](Driver& driver, Physical& physical) {
    --physical.references;
    free_if_unused(driver, handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  return with_driver([&](Driver& driver) {
    const auto found = driver.containing(to_address(pointer));
    if (handle == nullptr || found == driver.allocations.end() ||
        found->second.kind != Kind::kMapped) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    ++driver.physicals.get(found->second.physical)->references;
    return answer(handle, found->second.physical);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return with_physical(
      handle, [&](Driver&, Physical& physical) { return answer(properties, physical.properties); });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      int type, unsigned long long /*flags*/) {
  return with_physical(handle, [&](Driver&, Physical& physical) {
    if (shareable == nullptr || (physical.properties.requestedHandleTypes & type) == 0) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    const SharedPhysical shared{getpid(), handle, physical.properties, physical.size};
    // glibc 2.17 has no wrapper for it.
    const auto file = static_cast<int>(syscall(SYS_memfd_create, "simgpu", MFD_CLOEXEC));
    if (write(file, &shared, sizeof shared) != sizeof shared) {
      close(file);
      return CUDA_ERROR_OPERATING_SYSTEM;
    }
    return answer(static_cast<int*>(shareable), file);
  });
}

// Another process's memory stays on that process's account.
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        int type) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_NOT_SUPPORTED;
  SharedPhysical shared;
  const auto file = static_cast<int>(to_address(shareable));
  if (handle == nullptr || pread(file, &shared, sizeof shared, 0) != sizeof shared) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return with_driver([&](Driver& driver) {
    if (Physical* own = shared.owner == getpid() ? driver.physicals.get(shared.handle) : nullptr) {
      ++own->references;
      return answer(handle, shared.handle);
    }
    return answer(handle, driver.physicals.add({shared.properties, shared.size, Charge()}));
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  return with_physical(handle, [&](Driver& driver, Physical& physical) {
    if (offset != 0 || !whole_granules(size) || size > physical.size ||
        !is_reserved(driver, address, size) || driver.overlaps(address, size)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    const CUmemLocation location = physical.properties.location;
    const bool on_host = location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    if (on_host) mprotect(to_pointer(address), size, PROT_READ | PROT_WRITE);
    driver.allocations.emplace(address, Allocation{.kind = Kind::kMapped,
                                                   .size = size,
                                                   .device = on_host ? 0 : location.id,
                                                   .charge = Charge(),
                                                   .physical = handle,
                                                   .on_host = on_host,
                                                   .owns_address = false});
    ++physical.mappings;
    return CUDA_SUCCESS;
  });
}

// One call may undo several adjacent mappings, but never part of one.
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return with_driver([&](Driver& driver) {
    const auto last = driver.containing(address + size - 1);
    auto next = driver.allocations.find(address);
    if (!whole_granules(size) || !is_reserved(driver, address, size) ||
        next == driver.allocations.end() || last == driver.allocations.end() ||
        last->first + last->second.size != address + size) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    for (const auto end = std::next(last); next != end;) {
      const CUmemGenericAllocationHandle handle = next->second.physical;
      if (next->second.on_host) {
        madvise(to_pointer(next->first), next->second.size, MADV_DONTNEED);
        mprotect(to_pointer(next->first), next->second.size, PROT_NONE);
      }
      next = driver.release(next);
      --driver.physicals.get(handle)->mappings;
      free_if_unused(driver, handle);
    }
    return CUDA_SUCCESS;
  });
}
