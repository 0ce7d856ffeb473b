// Device queries and settings. A program sees one device, number 0.
#pragma once

#include "gpurt_state.h"

namespace gpurt {

enum : unsigned {
  device_schedule_auto = 0,
  device_schedule_spin = 1,
  device_schedule_yield = 2,
  device_schedule_blocking_sync = 4,
  device_map_host = 8,
  device_lmem_resize_to_max = 16,
};
enum : int { cpu_device_id = -1, invalid_device_id = -2 };
enum limit { limit_stack_size, limit_printf_fifo_size, limit_malloc_heap_size };

inline error get_device_count(int *count) {
  return detail::answer(count, [](auto &) { return 1; });
}

inline error get_device(int *device) {
  return detail::answer(device, [](auto &) { return 0; });
}

inline error choose_device(int *device, const device_properties *) { return get_device(device); }

inline error set_device(int device) {
  return detail::cleanup_call([&](auto &) { detail::require_device(device); });
}

inline error get_device_properties(device_properties *properties, int device) {
  return detail::answer(properties, [&](auto &held) {
    detail::require_device(device);
    return held->properties;
  });
}

inline error device_get_attribute(int *value, device_attribute attribute, int device) {
  return detail::answer(value, [&](auto &held) {
    detail::require_device(device);
    return detail::attribute_of(held->properties, attribute);
  });
}

inline error device_synchronize() {
  return detail::cleanup_call([](auto &held) { held.finish_all(); });
}

inline error device_reset() {
  detail::kernel_fault = success;
  return detail::cleanup_call([](detail::session &held) {
    held.finish_all();
    held->events.clear();
    held->streams.clear();
    for (const auto &[address, allocation] : decltype(held->allocations)(held->allocations)) {
      if (allocation.permanent) continue;
      held->release(address);
    }
    held->device_copies.clear();
    detail::last_error = success;
  });
}

inline error set_device_flags(unsigned flags) {
  return detail::call([&](auto &held) { held->device_flags = flags; });
}

inline error get_device_flags(unsigned *flags) {
  return detail::answer(flags, [](auto &held) { return held->device_flags; });
}

inline error device_set_limit(limit which, std::size_t value) {
  return detail::call([&](auto &held) {
    detail::require(which <= limit_malloc_heap_size, error_unsupported_limit);
    held->limits[which] = value;
  });
}

inline error device_get_limit(std::size_t *value, limit which) {
  return detail::answer(value, [&](auto &held) {
    detail::require(which <= limit_malloc_heap_size, error_unsupported_limit);
    return held->limits[which];
  });
}

inline error device_can_access_peer(int *can, int device, int peer) {
  return detail::answer(can, [&](auto &) {
    detail::require_device(device | peer);
    return 0;
  });
}

inline error device_enable_peer_access(int, unsigned) {
  return detail::last_error = error_invalid_device;
}

inline error device_disable_peer_access(int) { return detail::last_error = error_invalid_device; }

inline error runtime_get_version(int *version) {
  return detail::answer(version, [](auto &) { return GPURT_VERSION; });
}

inline error driver_get_version(int *version) { return runtime_get_version(version); }
inline error profiler_start() { return success; }
inline error profiler_stop() { return success; }

}  // namespace gpurt
