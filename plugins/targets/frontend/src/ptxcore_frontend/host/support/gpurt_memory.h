// Allocation: device, pinned, registered and managed memory.
#pragma once

#include "gpurt_state.h"

namespace gpurt {

enum : unsigned {
  host_alloc_default = 0,
  host_alloc_portable = 1,
  host_alloc_mapped = 2,
  host_alloc_write_combined = 4,
  host_register_default = 0,
  host_register_portable = 1,
  host_register_mapped = 2,
  mem_attach_global = 1,
  mem_attach_host = 2,
  mem_attach_single = 4,
};

enum memory_advice {
  mem_advise_set_read_mostly = 1,
  mem_advise_unset_read_mostly,
  mem_advise_set_preferred_location,
  mem_advise_unset_preferred_location,
  mem_advise_set_accessed_by,
  mem_advise_unset_accessed_by,
};

enum memory_location_type {
  mem_location_type_invalid,
  mem_location_type_device,
  mem_location_type_host,
};

struct memory_location {
  memory_location_type type;
  int id;
};

struct pointer_attributes {
  memory_type type;
  int device;
  void *devicePointer, *hostPointer;
};

struct extent {
  std::size_t width, height, depth;
};

struct pitched_pointer {
  void *ptr;
  std::size_t pitch, xsize, ysize;
};

inline extent make_extent(std::size_t width, std::size_t height, std::size_t depth) {
  return {width, height, depth};
}

inline pitched_pointer make_pitched_pointer(void *pointer, std::size_t pitch, std::size_t xsize,
                                            std::size_t ysize) {
  return {pointer, pitch, xsize, ysize};
}

namespace detail {

template <class T> error allocate(T **pointer, std::size_t bytes, memory_type type) {
  if (pointer) *pointer = nullptr;
  return answer(pointer, [&](session &held) { return held->allocate(bytes, type); });
}

// `accepts` says whether the allocation is of the kind that the call frees.
template <class Accepts>
error release(const void *pointer, Accepts accepts, error otherwise = error_invalid_value) {
  return cleanup_call([&](session &held) {
    if (!pointer) return;
    held.finish_all();
    const auto found = held->allocations.find(reinterpret_cast<std::uintptr_t>(pointer));
    require(found != held->allocations.end() && accepts(found->second), otherwise);
    held->release(found->first);
  });
}

// Too large for any allocation if it overflows.
inline std::size_t product(std::size_t a, std::size_t b) {
  return b && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

}  // namespace detail

template <class T> error malloc_device(T **pointer, std::size_t bytes) {
  return detail::allocate(pointer, bytes, memory_type_device);
}

template <class T> error malloc_host(T **pointer, std::size_t bytes, unsigned /*flags*/ = 0) {
  return detail::allocate(pointer, bytes, memory_type_host);
}

template <class T> error malloc_managed(T **pointer, std::size_t bytes, unsigned /*flags*/ = 0) {
  return detail::allocate(pointer, bytes, memory_type_managed);
}

template <class T> error malloc_async(T **pointer, std::size_t bytes, stream) {
  return malloc_device(pointer, bytes);
}

template <class T>
error malloc_pitch(T **pointer, std::size_t *pitch, std::size_t width, std::size_t height) {
  if (!pitch) return detail::last_error = error_invalid_value;
  constexpr std::size_t unit = detail::state::alignment;
  *pitch = detail::product(width / unit + (width % unit != 0), unit);
  return malloc_device(pointer, detail::product(*pitch, height));
}

inline error malloc_3d(pitched_pointer *volume, extent size) {
  if (!volume) return detail::last_error = error_invalid_value;
  *volume = {nullptr, 0, size.width, size.height};
  return malloc_pitch(&volume->ptr, &volume->pitch, size.width,
                      detail::product(size.height, size.depth));
}

inline error free_device(void *pointer) {
  return detail::release(pointer,
                         [](auto &it) { return it.type != memory_type_host && !it.permanent; });
}

inline error free_async(void *pointer, stream) { return free_device(pointer); }

inline error free_host(void *pointer) {
  return detail::release(pointer, [](auto &it) { return it.type == memory_type_host && it.base; });
}

inline error host_register(void *pointer, std::size_t bytes, unsigned /*flags*/) {
  return detail::call([&](detail::session &held) {
    detail::require(pointer && bytes);
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    const auto next = held->allocations.lower_bound(address);
    detail::require(!held->holding(pointer).first &&
                        (next == held->allocations.end() || next->first - address >= bytes),
                    error_host_memory_already_registered);
    held->allocations[address] = {nullptr, bytes, memory_type_host};
  });
}

inline error host_unregister(void *pointer) {
  return detail::release(
      pointer, [](auto &it) { return !it.base; }, error_host_memory_not_registered);
}

template <class T> error host_get_device_pointer(T **mapped, void *pointer, unsigned /*flags*/) {
  return detail::answer(mapped, [&](detail::session &held) {
    const detail::allocation *found = held->holding(pointer).first;
    detail::require(found && found->type != memory_type_device);
    detail::require_feature(found->base || held->properties.pageableMemoryAccess,
                            held->properties.name, "kernels' access to registered host memory");
    return pointer;
  });
}

// What is free is the total less this program's allocations; other programs' are not known.
inline error mem_get_info(std::size_t *free_bytes, std::size_t *total_bytes) {
  return detail::call([&](detail::session &held) {
    if (free_bytes) *free_bytes = held->properties.totalGlobalMem - held->allocated_bytes;
    if (total_bytes) *total_bytes = held->properties.totalGlobalMem;
  });
}

inline error pointer_get_attributes(pointer_attributes *attributes, const void *pointer) {
  return detail::answer(attributes, [&](detail::session &held) -> pointer_attributes {
    void *address = const_cast<void *>(pointer);
    const detail::allocation *found = held->holding(pointer).first;
    if (!found) return {memory_type_unregistered, -2, nullptr, address};
    return {found->type, 0, address, found->type == memory_type_device ? nullptr : address};
  });
}

// Hints, which change no result.
inline error mem_prefetch_async(const void *, std::size_t, int, stream = nullptr) {
  return success;
}
inline error mem_prefetch_async(const void *, std::size_t, memory_location, unsigned,
                                stream = nullptr) {
  return success;
}
inline error mem_advise(const void *, std::size_t, memory_advice, int) { return success; }
inline error mem_advise(const void *, std::size_t, memory_advice, memory_location) {
  return success;
}
inline error stream_attach_mem_async(stream, const void *, std::size_t = 0, unsigned = 0) {
  return success;
}

}  // namespace gpurt
