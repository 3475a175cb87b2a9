// Compiled where a CUDA toolkit is installed, and linked into nothing: it fails the build if the
// shim's declarations disagree with cuda.h.
#define __CUDA_API_VERSION_INTERNAL  // declares every form of each function under its own name
#include <cuda.h>

#include <cstddef>
#include <type_traits>

#include "libshim/loader/cuda_abi.h"

namespace oomtape::shim::cu {

template <class Ours, class Theirs>
constexpr bool kPassedAlike =
    sizeof(Ours) == sizeof(Theirs) && std::is_class_v<Ours> == std::is_class_v<Theirs> &&
    !std::is_floating_point_v<Theirs> && (!std::is_pointer_v<Ours> || std::is_pointer_v<Theirs>);

template <class... Ours, class... Theirs>
constexpr bool same_abi(Result (* /*ours*/)(Ours...), CUresult (* /*theirs*/)(Theirs...)) {
  return (kPassedAlike<Ours, Theirs> && ...);
}

// cuda.h declares only one of a function's default-stream forms, and they have one signature.
#define cuGraphInstantiateWithParams_ptsz cuGraphInstantiateWithParams
#define OOMTAPE_CHECK(name, parameters) \
  static_assert(same_abi(std::add_pointer_t<Result parameters>{}, decltype(&::name){}), #name);
#define ENTRY(name, lookup_name, version, parameters, ...) OOMTAPE_CHECK(name, parameters)
#include "libshim/loader/driver_entries.inc"
#define QUERY(member, name, parameters) OOMTAPE_CHECK(name, parameters)
#include "libshim/loader/driver_queries.inc"

static_assert(kSuccess == CUDA_SUCCESS && kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              kNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
static_assert(kPerThreadLookup == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
static_assert(kLocationDevice == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(kPointerDeviceOrdinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(kPoolReserved == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT &&
              kPoolUsed == CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
static_assert(kGraphReserved == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
static_assert(kCaptureRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kArrayLayered == CUDA_ARRAY3D_LAYERED && kArrayCubemap == CUDA_ARRAY3D_CUBEMAP &&
              kArraySparse == CUDA_ARRAY3D_SPARSE &&
              kArrayDeferredMapping == CUDA_ARRAY3D_DEFERRED_MAPPING);
static_assert(kAllocationManaged == CU_MEM_ALLOCATION_TYPE_MANAGED);
static_assert(kInvalidValue == CUDA_ERROR_INVALID_VALUE &&
              kOperatingSystem == CUDA_ERROR_OPERATING_SYSTEM && kUnknown == CUDA_ERROR_UNKNOWN);
static_assert(kHostAllocFlags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                                  CU_MEMHOSTALLOC_WRITECOMBINED));
static_assert(offsetof(Location, id) == offsetof(CUmemLocation, id));

static_assert(offsetof(AllocationProperties, location_type) ==
              offsetof(CUmemAllocationProp, location.type));
static_assert(offsetof(AllocationProperties, location_id) == offsetof(CUmemPoolProps, location.id));
static_assert(sizeof(ArrayDescriptor) == sizeof(CUDA_ARRAY_DESCRIPTOR_v2) &&
              offsetof(ArrayDescriptor, channels) ==
                  offsetof(CUDA_ARRAY_DESCRIPTOR_v2, NumChannels));
static_assert(sizeof(Array3dDescriptor) == sizeof(CUDA_ARRAY3D_DESCRIPTOR_v2) &&
              offsetof(Array3dDescriptor, flags) == offsetof(CUDA_ARRAY3D_DESCRIPTOR_v2, Flags));
static_assert(sizeof(Uuid) == sizeof(CUuuid));

}  // namespace oomtape::shim::cu
