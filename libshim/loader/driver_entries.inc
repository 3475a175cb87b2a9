// Every driver function that the shim wraps, as
//   ENTRY(export, name for cuGetProcAddress, first CUDA version that selects it, (parameters),
//         (arguments), what the wrapper does with `call`)
// The unsuffixed forms of the oldest ones are a 32-bit ABI that nothing has selected since CUDA 3.2.
// STREAM_ENTRY is the same for a function that also has a per-thread default stream form.
// clang-format off
#define STREAM_ENTRY(name, version, parameters, arguments, action) \
  ENTRY(name, name, version, parameters, arguments, action) \
  ENTRY(name##_ptsz, name, version, parameters, arguments, action)

ENTRY(cuGetProcAddress, cuGetProcAddress, 11030, (const char* name, void** out, int version, Word flags), (name, out, version, flags), get_proc_address(call, name, out, version, flags))
ENTRY(cuGetProcAddress_v2, cuGetProcAddress, 12000, (const char* name, void** out, int version, Word flags, int* status), (name, out, version, flags, status), get_proc_address(call, name, out, version, flags))

// Device and managed memory.
ENTRY(cuMemAlloc_v2, cuMemAlloc, 3020, (Word* out, size_t size), (out, size), allocate(call, wire::MEMORY_DEVICE, out, size))
ENTRY(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, (Word* out, size_t* pitch, size_t width, size_t height, unsigned element), (out, pitch, width, height, element), allocate_pitched(call, out, pitch, width, height))
ENTRY(cuMemAllocManaged, cuMemAllocManaged, 6000, (Word* out, size_t size, unsigned flags), (out, size, flags), allocate(call, wire::MEMORY_MANAGED, out, size))
ENTRY(cuMemFree_v2, cuMemFree, 3020, (Word address), (address), release(call, address))

// Pinned memory.
ENTRY(cuMemHostAlloc, cuMemHostAlloc, 2020, (Word* out, size_t size, unsigned flags), (out, size, flags), allocate_pinned(call, out, size, flags))
ENTRY(cuMemAllocHost_v2, cuMemAllocHost, 3020, (Word* out, size_t size), (out, size), allocate_pinned(call, out, size, 0))
ENTRY(cuMemFreeHost, cuMemFreeHost, 2000, (Word address), (address), release(call, address))
ENTRY(cuMemHostRegister, cuMemHostRegister, 4000, (Word address, size_t size, unsigned flags), (address, size, flags), register_host(call, address, size))
ENTRY(cuMemHostRegister_v2, cuMemHostRegister, 6050, (Word address, size_t size, unsigned flags), (address, size, flags), register_host(call, address, size))
ENTRY(cuMemHostUnregister, cuMemHostUnregister, 4000, (Word address), (address), release(call, address))

// Stream-ordered memory.
STREAM_ENTRY(cuMemAllocAsync, 11020, (Word* out, size_t size, Word stream), (out, size, stream), allocate_on_stream(call, out, size, 0, stream))
STREAM_ENTRY(cuMemAllocFromPoolAsync, 11020, (Word* out, size_t size, Word pool, Word stream), (out, size, pool, stream), allocate_on_stream(call, out, size, pool, stream))
STREAM_ENTRY(cuMemFreeAsync, 11020, (Word address, Word stream), (address, stream), release_on_stream(call, address, stream))
ENTRY(cuMemPoolCreate, cuMemPoolCreate, 11020, (Word* out, const AllocationProperties* properties), (out, properties), create_stream_pool(call, out, properties))
ENTRY(cuMemGetDefaultMemPool, cuMemGetDefaultMemPool, 13000, (Word* out, const Location* location, int type), (out, location, type), find_stream_pool(call, out, location, type))
ENTRY(cuMemGetMemPool, cuMemGetMemPool, 13000, (Word* out, const Location* location, int type), (out, location, type), find_stream_pool(call, out, location, type))
ENTRY(cuMemPoolTrimTo, cuMemPoolTrimTo, 11020, (Word pool, size_t keep), (pool, keep), trim_stream_pool(call, pool))
ENTRY(cuMemPoolDestroy, cuMemPoolDestroy, 11020, (Word pool), (pool), destroy_stream_pool(call, pool))

// Virtual memory.
ENTRY(cuMemCreate, cuMemCreate, 10020, (Word* out, size_t size, const AllocationProperties* properties, Word flags), (out, size, properties, flags), create_virtual(call, out, size, properties))
ENTRY(cuMemRelease, cuMemRelease, 10020, (Word handle), (handle), release_virtual(call, handle))
ENTRY(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, (Word* out, Word address), (out, address), retain_virtual(call, out))
ENTRY(cuMemImportFromShareableHandle, cuMemImportFromShareableHandle, 10020, (Word* out, Word shared, int type), (out, shared, type), import_virtual(call, out))
ENTRY(cuMemMap, cuMemMap, 10020, (Word address, size_t size, size_t offset, Word handle, Word flags), (address, size, offset, handle, flags), map_virtual(call, address, size, handle))
ENTRY(cuMemUnmap, cuMemUnmap, 10020, (Word address, size_t size), (address, size), unmap_virtual(call, address, size))

// Arrays.
ENTRY(cuArrayCreate_v2, cuArrayCreate, 3020, (Word* out, const ArrayDescriptor* array), (out, array), create_flat_array(call, out, array))
ENTRY(cuArray3DCreate_v2, cuArray3DCreate, 3020, (Word* out, const Array3dDescriptor* array), (out, array), create_array(call, out, array, 1))
ENTRY(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, (Word* out, const Array3dDescriptor* array, unsigned levels), (out, array, levels), create_array(call, out, array, levels))
ENTRY(cuArrayDestroy, cuArrayDestroy, 2000, (Word array), (array), release(call, array, wire::KIND_ARRAY))
ENTRY(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000, (Word array), (array), release(call, array, wire::KIND_ARRAY))

// Other processes' memory.
ENTRY(cuIpcOpenMemHandle, cuIpcOpenMemHandle, 4010, (Word* out, IpcHandle handle, unsigned flags), (out, handle, flags), import_memory(call, out))
ENTRY(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle, 11000, (Word* out, IpcHandle handle, unsigned flags), (out, handle, flags), import_memory(call, out))
ENTRY(cuMemPoolImportPointer, cuMemPoolImportPointer, 11020, (Word* out, Word pool, Word shared), (out, pool, shared), import_memory(call, out))
ENTRY(cuIpcCloseMemHandle, cuIpcCloseMemHandle, 4010, (Word address), (address), close_import(call, address))

// Graphs.
ENTRY(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode, 11040, (Word* out, Word graph, Word after, size_t count, Word node), (out, graph, after, count, node), add_memory_node(call))
STREAM_ENTRY(cuGraphLaunch, 10000, (Word graph, Word stream), (graph, stream), run_graph(call))
STREAM_ENTRY(cuGraphUpload, 11010, (Word graph, Word stream), (graph, stream), run_graph(call))
ENTRY(cuDeviceGraphMemTrim, cuDeviceGraphMemTrim, 11040, (Device device), (device), trim_graphs(call, device))

// Contexts.
ENTRY(cuCtxCreate_v2, cuCtxCreate, 3020, (Word* out, unsigned flags, Device device), (out, flags, device), create_context(call, out, device))
ENTRY(cuCtxCreate_v3, cuCtxCreate, 11040, (Word* out, Word affinity, int count, unsigned flags, Device device), (out, affinity, count, flags, device), create_context(call, out, device))
ENTRY(cuCtxCreate_v4, cuCtxCreate, 12050, (Word* out, Word parameters, unsigned flags, Device device), (out, parameters, flags, device), create_context(call, out, device))
ENTRY(cuCtxDestroy_v2, cuCtxDestroy, 4000, (Word context), (context), destroy_context(call, context))
ENTRY(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, (Word* out, Device device), (out, device), retain_primary_context(call, out, device))
ENTRY(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, (Device device), (device), release_primary_context(call, device))
ENTRY(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, (Device device), (device), release_primary_context(call, device))
ENTRY(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, (Device device), (device), reset_primary_context(call, device))
ENTRY(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, (Device device), (device), reset_primary_context(call, device))

// These take memory without being told how much, and only their refusals are recorded.
ENTRY(cuModuleLoad, cuModuleLoad, 2000, (Word* out, Word path), (out, path), watch(call))
ENTRY(cuModuleLoadData, cuModuleLoadData, 2000, (Word* out, Word image), (out, image), watch(call))
ENTRY(cuModuleLoadDataEx, cuModuleLoadDataEx, 2010, (Word* out, Word image, unsigned count, Word options, Word values), (out, image, count, options, values), watch(call))
ENTRY(cuModuleLoadFatBinary, cuModuleLoadFatBinary, 2000, (Word* out, Word image), (out, image), watch(call))
ENTRY(cuModuleGetFunction, cuModuleGetFunction, 2000, (Word* out, Word module, Word name), (out, module, name), watch(call))
ENTRY(cuLibraryLoadData, cuLibraryLoadData, 12000, (Word* out, Word image, Word a, Word b, unsigned c, Word d, Word e, unsigned f), (out, image, a, b, c, d, e, f), watch(call))
ENTRY(cuLibraryLoadFromFile, cuLibraryLoadFromFile, 12000, (Word* out, Word path, Word a, Word b, unsigned c, Word d, Word e, unsigned f), (out, path, a, b, c, d, e, f), watch(call))
ENTRY(cuLibraryGetModule, cuLibraryGetModule, 12000, (Word* out, Word library), (out, library), watch(call))
ENTRY(cuStreamCreate, cuStreamCreate, 2000, (Word* out, unsigned flags), (out, flags), watch(call))
ENTRY(cuStreamCreateWithPriority, cuStreamCreateWithPriority, 5050, (Word* out, unsigned flags, int priority), (out, flags, priority), watch(call))
ENTRY(cuEventCreate, cuEventCreate, 2000, (Word* out, unsigned flags), (out, flags), watch(call))
ENTRY(cuMemSetAccess, cuMemSetAccess, 10020, (Word address, size_t size, Word access, size_t count), (address, size, access, count), watch(call))
ENTRY(cuCtxSetLimit, cuCtxSetLimit, 3010, (int limit, size_t value), (limit, value), watch(call))
ENTRY(cuGraphInstantiate, cuGraphInstantiate, 10000, (Word* out, Word graph, Word node, Word log, size_t size), (out, graph, node, log, size), watch(call))
ENTRY(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, (Word* out, Word graph, Word node, Word log, size_t size), (out, graph, node, log, size), watch(call))
ENTRY(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, (Word* out, Word graph, Word flags), (out, graph, flags), watch(call))
STREAM_ENTRY(cuGraphInstantiateWithParams, 12000, (Word* out, Word graph, Word parameters), (out, graph, parameters), watch(call))

#undef STREAM_ENTRY
#undef ENTRY
// clang-format on
