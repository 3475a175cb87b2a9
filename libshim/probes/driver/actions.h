// What each wrapper in loader/driver_entries.inc does. All make the call, and return its result.
#pragma once

#include "libshim/probes/driver/call.h"
#include "proto/wire.h"

namespace oomtape::shim {

// plain_memory.cpp
cu::Result allocate(const Call& call, wire::Memory memory, const cu::Word* out, size_t size);
cu::Result allocate_pinned(const Call& call, const cu::Word* out, size_t size, unsigned flags);
cu::Result allocate_pitched(const Call& call, const cu::Word* out, const size_t* pitch,
                            size_t width, size_t height);
cu::Result register_host(const Call& call, cu::Word address, size_t size);
cu::Result create_flat_array(const Call& call, const cu::Word* out,
                             const cu::ArrayDescriptor* array);
cu::Result create_array(const Call& call, const cu::Word* out, const cu::Array3dDescriptor* array,
                        unsigned levels);
cu::Result release(const Call& call, cu::Word address, wire::Kind kind = wire::KIND_PLAIN,
                   cu::Word stream = 0);
cu::Result import_memory(const Call& call, const cu::Word* out);
cu::Result close_import(const Call& call, cu::Word address);
// For a call that takes no size, on the current device.
cu::Result watch(const Call& call);

// stream_memory.cpp
cu::Result allocate_on_stream(const Call& call, const cu::Word* out, size_t size, cu::Word pool,
                              cu::Word stream);
cu::Result release_on_stream(const Call& call, cu::Word address, cu::Word stream);
cu::Result create_stream_pool(const Call& call, const cu::Word* out,
                              const cu::AllocationProperties* properties);
cu::Result find_stream_pool(const Call& call, const cu::Word* out, const cu::Location* location,
                            int type);
cu::Result trim_stream_pool(const Call& call, cu::Word pool);
cu::Result destroy_stream_pool(const Call& call, cu::Word pool);
cu::Result add_memory_node(const Call& call);
cu::Result run_graph(const Call& call);
cu::Result trim_graphs(const Call& call, cu::Device device);

// virtual_memory.cpp
cu::Result create_virtual(const Call& call, const cu::Word* out, size_t size,
                          const cu::AllocationProperties* properties);
cu::Result import_virtual(const Call& call, const cu::Word* out);
cu::Result retain_virtual(const Call& call, const cu::Word* out);
cu::Result release_virtual(const Call& call, cu::Word handle);
cu::Result map_virtual(const Call& call, cu::Word address, size_t size, cu::Word handle);
cu::Result unmap_virtual(const Call& call, cu::Word address, size_t size);

// contexts.cpp
cu::Result create_context(const Call& call, const cu::Word* out, cu::Device device);
cu::Result destroy_context(const Call& call, cu::Word context);
cu::Result retain_primary_context(const Call& call, const cu::Word* out, cu::Device device);
cu::Result release_primary_context(const Call& call, cu::Device device);
cu::Result reset_primary_context(const Call& call, cu::Device device);

}  // namespace oomtape::shim
