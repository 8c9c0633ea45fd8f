// A custom device for Paddle whose memory is the host's. It has no kernels.
#include <cstdlib>

#include "paddle/phi/backends/device_ext.h"

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>("pretend");
  params->sub_device_type = const_cast<char*>("v1");
  C_DeviceInterface& device = *params->interface;
  std::memset(&device, 0, sizeof device);

  auto nothing = [](auto...) { return C_SUCCESS; };
  device.set_device = device.synchronize_device = nothing;
  device.get_device = [](C_Device current) { return current->id = 0, C_SUCCESS; };
  device.create_stream = nothing;
  device.destroy_stream = device.synchronize_stream = nothing;
  device.create_event = nothing;
  device.destroy_event = device.synchronize_event = nothing;
  device.record_event = device.stream_wait_event = nothing;

  device.get_device_count = [](size_t* count) { return *count = 1, C_SUCCESS; };
  device.get_device_list = [](size_t* ids) { return *ids = 0, C_SUCCESS; };
  device.device_min_chunk_size = [](C_Device, size_t* size) { return *size = 512, C_SUCCESS; };
  device.device_memory_stats = [](C_Device, size_t* all, size_t* free) { return *all = *free = 1 << 30, C_SUCCESS; };
  device.device_memory_allocate = [](C_Device, void** at, size_t size) { return *at = std::malloc(size), C_SUCCESS; };
  device.device_memory_deallocate = [](C_Device, void* at, size_t) { return std::free(at), C_SUCCESS; };
  device.memory_copy_h2d = device.memory_copy_d2h = device.memory_copy_d2d =
      [](C_Device, void* to, const void* from, size_t size) { return std::memcpy(to, from, size), C_SUCCESS; };
}
