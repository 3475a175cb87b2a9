// The driver functions that the shim calls itself, as QUERY(member, export, (parameters)). None
// creates a context. The first group is all that it needs, and is in CUDA 9.
// clang-format off
QUERY(current_context, cuCtxGetCurrent, (Word*))
QUERY(current_device, cuCtxGetDevice, (Device*))
QUERY(push_context, cuCtxPushCurrent_v2, (Word))
QUERY(pop_context, cuCtxPopCurrent_v2, (Word*))
QUERY(primary_context_state, cuDevicePrimaryCtxGetState, (Device, unsigned*, int*))
QUERY(memory_info, cuMemGetInfo_v2, (size_t*, size_t*))
QUERY(address_range, cuMemGetAddressRange_v2, (Word*, size_t*, Word))
QUERY(pointer_attribute, cuPointerGetAttribute, (void*, int, Word))
QUERY(device_count, cuDeviceGetCount, (int*))
QUERY(device_name, cuDeviceGetName, (char*, int, Device))
QUERY(device_bus_id, cuDeviceGetPCIBusId, (char*, int, Device))
QUERY(device_total, cuDeviceTotalMem_v2, (size_t*, Device))

QUERY(board_uuid, cuDeviceGetUuid, (Uuid*, Device))
QUERY(instance_uuid, cuDeviceGetUuid_v2, (Uuid*, Device))  // the same, except for a MIG instance
QUERY(is_capturing, cuStreamIsCapturing, (Word, int*))
QUERY(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))
QUERY(current_stream_pool, cuDeviceGetMemPool, (Word*, Device))
QUERY(stream_pool_attribute, cuMemPoolGetAttribute, (Word, int, void*))
QUERY(graph_attribute, cuDeviceGetGraphMemAttribute, (Device, int, void*))
#undef QUERY
// clang-format on
