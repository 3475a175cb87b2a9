// Memory that one call gives and another takes back: device, managed, pinned, arrays and imports.
#include <algorithm>
#include <array>
#include <span>

#include "libshim/base/address_map.h"
#include "libshim/probes/driver/actions.h"
#include "libshim/probes/driver/driver_pools.h"

namespace oomtape::shim {
namespace {

// Opening one IPC handle again gives the same address, and takes as many closes.
struct Imports {
  explicit Imports(Recorder& /*recorder*/) {}
  Mutex mutex;
  AddressMap<int> opens;
};
constinit PerTape<Imports> per_tape_imports;

// Returns the new count.
int count_opens(Recorder& recorder, cu::Word address, int change) {
  Imports* imports = per_tape_imports.get(recorder);
  if (imports == nullptr || address == 0) return 0;
  const Lock lock(imports->mutex);
  const int* known = imports->opens.find(address);
  const int count = (known != nullptr ? *known : 0) + change;
  if (count > 0) {
    imports->opens.put(address, count);
  } else {
    imports->opens.erase(address);
  }
  return count;
}

// `size` is asked only once the driver has accepted the arguments. `other_refusals` are the errors
// that also mean a lack of memory.
template <class Size>
cu::Result allocate_as(const Call& call, wire::Memory memory, wire::Kind kind, const cu::Word* out,
                       const Size& size, std::span<const cu::Result> other_refusals = {}) {
  const cu::Result result = call.forward();
  const bool refused = std::ranges::count(other_refusals, result) != 0;
  if (DriverPools* pools = DriverPools::after(call, refused ? cu::kOutOfMemory : result)) {
    DriverRequest request = in_current_context(call.driver, memory, size(result == cu::kSuccess));
    request.kind = kind;
    request.refused_with = result;
    pools->answer(call, result, request, out);
  }
  return result;
}

std::uint64_t channel_bytes(int format) {
  switch (format) {
    case 0x02:  // unsigned 16-bit
    case 0x09:  // signed 16-bit
    case 0x10:  // half
      return 2;
    case 0x03:  // unsigned 32-bit
    case 0x0a:  // signed 32-bit
    case 0x20:  // float
      return 4;
    default:
      return 1;
  }
}

// Without the driver's padding, which it does not tell.
std::uint64_t estimate_size(cu::Array3dDescriptor array, unsigned levels) {
  if ((array.flags & (cu::kArraySparse | cu::kArrayDeferredMapping)) != 0) return 0;
  const auto at_least_one = [](std::size_t extent) { return std::max<std::size_t>(extent, 1); };
  const bool depth_shrinks = (array.flags & (cu::kArrayLayered | cu::kArrayCubemap)) == 0;
  std::uint64_t elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 32U); ++level) {
    elements += at_least_one(array.width >> level) * at_least_one(array.height >> level) *
                at_least_one(depth_shrinks ? array.depth >> level : array.depth);
  }
  return elements * array.channels * channel_bytes(array.format);
}

}  // namespace

[[gnu::flatten]] cu::Result allocate(const Call& call, wire::Memory memory, const cu::Word* out,
                                     size_t size) {
  return allocate_as(call, memory, wire::KIND_PLAIN, out, [&](bool) { return size; });
}

// Where the system will not lock that much, drivers answer a sound request with other errors too.
cu::Result allocate_pinned(const Call& call, const cu::Word* out, size_t size, unsigned flags) {
  static constexpr std::array kErrors{cu::kInvalidValue, cu::kOperatingSystem, cu::kUnknown};
  const bool sound = out != nullptr && size != 0 && (flags & ~cu::kHostAllocFlags) == 0;
  return allocate_as(
      call, wire::MEMORY_PINNED, wire::KIND_PLAIN, out, [&](bool) { return size; },
      std::span(kErrors).first(sound ? kErrors.size() : 0));
}

cu::Result allocate_pitched(const Call& call, const cu::Word* out, const size_t* pitch,
                            size_t width, size_t height) {
  return allocate_as(call, wire::MEMORY_DEVICE, wire::KIND_PLAIN, out,
                     [&](bool served) { return (served ? *pitch : width) * height; });
}

cu::Result register_host(const Call& call, cu::Word address, size_t size) {
  return allocate_as(call, wire::MEMORY_PINNED, wire::KIND_REGISTERED, &address,
                     [&](bool) { return size; });
}

cu::Result create_flat_array(const Call& call, const cu::Word* out,
                             const cu::ArrayDescriptor* array) {
  return allocate_as(call, wire::MEMORY_DEVICE, wire::KIND_ARRAY, out, [&](bool) {
    return estimate_size({array->width, array->height, 0, array->format, array->channels, 0}, 1);
  });
}

cu::Result create_array(const Call& call, const cu::Word* out, const cu::Array3dDescriptor* array,
                        unsigned levels) {
  return allocate_as(call, wire::MEMORY_DEVICE, wire::KIND_ARRAY, out,
                     [&](bool) { return estimate_size(*array, levels); });
}

[[gnu::flatten]] cu::Result release(const Call& call, cu::Word address, wire::Kind kind,
                                    cu::Word stream) {
  DriverPools* pools = address != 0 ? DriverPools::if_started() : nullptr;
  if (pools == nullptr) return call.forward();
  const auto region = kind == wire::KIND_PLAIN ? pools->regions.drop(address) : std::nullopt;
  const auto freed = pools->free(call, address, kind, stream);
  const cu::Result result = call.forward();
  if (freed && result != cu::kSuccess) freed.restore();
  if (region && result != cu::kSuccess) pools->regions.add(*region);
  if (freed) Trail::of(pools->recorder).remove_memory({address, freed.allocation.size});
  if (!freed && result == cu::kSuccess && !pools->devices.graphs_allocate) {
    pools->recorder.tape.ring.count(layout::kUnknownFrees);
  }
  return result;
}

cu::Result import_memory(const Call& call, const cu::Word* out) {
  const cu::Result result = call.forward();
  DriverPools* pools = DriverPools::after(call, result);
  if (pools == nullptr) return result;
  const DriverRequest request = in_current_context(call.driver, wire::MEMORY_DEVICE, {});
  if (result != cu::kSuccess) {
    pools->refuse(call, request);
  } else if (call.entry == Entry::cuMemPoolImportPointer ||
             count_opens(pools->recorder, *out, 1) == 1) {
    cu::Word base = 0;
    std::size_t size = 0;
    call.driver.address_range(&base, &size, *out);
    pools->import(call, {*out, size, size, wire::KIND_PLAIN, request.context});
  }
  return result;
}

cu::Result close_import(const Call& call, cu::Word address) {
  DriverPools* pools = DriverPools::if_started();
  if (pools == nullptr) return call.forward();
  const int left = count_opens(pools->recorder, address, -1);
  const cu::Result result = left > 0 ? call.forward() : release(call, address);
  if (result != cu::kSuccess && left >= 0) count_opens(pools->recorder, address, 1);
  return result;
}

cu::Result watch(const Call& call) {
  const cu::Result result = call.forward();
  if (DriverPools* pools =
          result == cu::kOutOfMemory ? DriverPools::after(call, result) : nullptr) {
    pools->refuse(call, in_current_context(call.driver, wire::MEMORY_DEVICE, {}));
  }
  return result;
}

}  // namespace oomtape::shim
