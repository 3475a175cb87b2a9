// Stream-ordered memory and graphs. Both keep reserves, which show in the device's samples.
#include "libshim/probes/driver/actions.h"
#include "libshim/probes/driver/driver_pools.h"
#include "libshim/probes/torch/tensor.h"

namespace oomtape::shim {
namespace {

cu::Word explicit_stream(const Call& call, cu::Word stream) {
  return stream == 0 && facts_of(call.entry).per_thread_stream() ? cu::kPerThreadStream : stream;
}

// The call then only adds a node to a graph, whose launches take the memory.
bool is_capturing(const Call& call, cu::Word stream) {
  int status = 0;
  // The legacy stream cannot be captured, and asking about it is an error while another one is.
  return stream > 1 && call.driver.is_capturing(stream, &status) && status != 0;
}

}  // namespace

cu::Result allocate_on_stream(const Call& call, const cu::Word* out, size_t size, cu::Word pool,
                              cu::Word stream) {
  const cu::Result result = call.forward();
  DriverPools* pools = DriverPools::after(call, result);
  if (pools == nullptr) return result;
  stream = explicit_stream(call, stream);
  if (result == cu::kSuccess && is_capturing(call, stream)) {
    pools->devices.graphs_allocate = true;
    return result;
  }
  // It outlives its context, and its stream or pool can be another device's.
  Place place;
  if (const auto known = pools->devices.stream_pool_place(pool)) {
    place = *known;
  } else {
    if (result != cu::kSuccess ||
        !call.driver.pointer_attribute(&place.device, cu::kPointerDeviceOrdinal, *out)) {
      call.driver.current_device(&place.device);
    }
    if (pool == 0) call.driver.current_stream_pool(&pool, place.device);
    pools->devices.add_stream_pool(pool, place);
  }
  const SiteParts parts = take_torch_tensor(pools->recorder, size, result != cu::kSuccess).parts;
  pools->answer(call, result, {place, size, wire::KIND_STREAM_ORDERED, 0, stream, parts}, out);
  return result;
}

cu::Result release_on_stream(const Call& call, cu::Word address, cu::Word stream) {
  stream = explicit_stream(call, stream);
  return is_capturing(call, stream) ? call.forward()
                                    : release(call, address, wire::KIND_STREAM_ORDERED, stream);
}

cu::Result create_stream_pool(const Call& call, const cu::Word* out,
                              const cu::AllocationProperties* properties) {
  const cu::Result result = call.forward();
  if (DriverPools* pools = DriverPools::after(call, result)) {
    if (result == cu::kSuccess) {
      pools->devices.add_stream_pool(*out, place_of(*properties));
    } else {
      pools->refuse(call, {place_of(*properties)});
    }
  }
  return result;
}

cu::Result find_stream_pool(const Call& call, const cu::Word* out, const cu::Location* location,
                            int type) {
  const cu::Result result = call.forward();
  if (DriverPools* pools = result == cu::kSuccess ? DriverPools::after(call, result) : nullptr) {
    pools->devices.add_stream_pool(*out, place_of({type, 0, location->type, location->id}));
  }
  return result;
}

cu::Result trim_stream_pool(const Call& call, cu::Word pool) {
  const cu::Result result = call.forward();
  if (DriverPools* pools = DriverPools::if_started()) {
    pools->devices.sample(pools->devices.stream_pool_place(pool).value_or(Place{}).device);
  }
  return result;
}

// What is still allocated from the pool lives on until it is freed.
cu::Result destroy_stream_pool(const Call& call, cu::Word pool) {
  DriverPools* pools = DriverPools::if_started();
  const auto place = pools != nullptr ? pools->devices.stream_pool_place(pool) : std::nullopt;
  if (!place) return call.forward();
  pools->devices.remove_stream_pool(pool);
  const cu::Result result = call.forward();
  if (result != cu::kSuccess) pools->devices.add_stream_pool(pool, *place);
  pools->devices.sample(place->device);
  return result;
}

cu::Result add_memory_node(const Call& call) {
  const cu::Result result = watch(call);
  if (DriverPools* pools = DriverPools::after(call, result)) pools->devices.graphs_allocate = true;
  return result;
}

// A graph can get memory nodes in ways that are not wrapped, so the total is asked after each
// launch.
cu::Result run_graph(const Call& call) {
  const cu::Result result = watch(call);
  DriverPools* pools = DriverPools::if_started();
  if (cu::Device device = -1; pools != nullptr && call.driver.current_device(&device)) {
    pools->devices.sample_if_graphs_changed(device);
  }
  return result;
}

cu::Result trim_graphs(const Call& call, cu::Device device) {
  const cu::Result result = call.forward();
  if (DriverPools* pools = DriverPools::if_started())
    pools->devices.sample_if_graphs_changed(device);
  return result;
}

}  // namespace oomtape::shim
