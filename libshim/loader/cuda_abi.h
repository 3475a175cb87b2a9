// As much of the CUDA driver's ABI as the shim needs, so that it builds without a toolkit.
// check/cuda_abi_check.cpp holds it against cuda.h where there is one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace oomtape::shim::cu {

using Result = int;
using Device = int;
// A device or host address, or any of the driver's handles.
using Word = std::uint64_t;

inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotInitialized = 3;
inline constexpr Result kOperatingSystem = 304;
inline constexpr Result kUnknown = 999;

inline constexpr Word kPerThreadStream = 2;
inline constexpr Word kPerThreadLookup = 2;
inline constexpr int kLocationDevice = 1;
inline constexpr int kAllocationManaged = 2;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr int kPoolReserved = 5;
inline constexpr int kPoolUsed = 7;
inline constexpr int kGraphReserved = 2;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr unsigned kHostAllocFlags = 0x07;
inline constexpr unsigned kArrayLayered = 0x01;
inline constexpr unsigned kArrayCubemap = 0x04;
inline constexpr unsigned kArraySparse = 0x40;
inline constexpr unsigned kArrayDeferredMapping = 0x80;

struct Location {
  int type;
  int id;
};

// How both CUmemAllocationProp and CUmemPoolProps begin.
struct AllocationProperties {
  int type;
  int handle_types;
  int location_type;
  int location_id;
};

struct ArrayDescriptor {
  std::size_t width;
  std::size_t height;
  int format;
  unsigned channels;
};

struct Array3dDescriptor {
  std::size_t width;
  std::size_t height;
  std::size_t depth;
  int format;
  unsigned channels;
  unsigned flags;
};

struct IpcHandle {
  std::array<char, 64> bytes;
};

using Uuid = std::array<char, 16>;

}  // namespace oomtape::shim::cu
