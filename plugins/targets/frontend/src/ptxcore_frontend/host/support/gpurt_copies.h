// Copies and fills, in one to three dimensions.
#pragma once

#include "gpurt_memory.h"

namespace gpurt {

enum copy_kind {
  host_to_host,
  host_to_device,
  device_to_host,
  device_to_device,
  inferred_direction,
};

struct position {
  std::size_t x, y, z;
};

inline position make_position(std::size_t x, std::size_t y, std::size_t z) { return {x, y, z}; }

// The members are in CUDA's order, for `= {0}`. Arrays are not supported, and stay null.
struct copy_3d_parameters {
  std::nullptr_t srcArray;
  position srcPos;
  pitched_pointer srcPtr;
  std::nullptr_t dstArray;
  position dstPos;
  pitched_pointer dstPtr;
  gpurt::extent extent;
  copy_kind kind;
};

namespace detail {

// Where the rows of a box of bytes lie.
struct rows {
  char *first;
  std::size_t pitch, slice;

  rows(const void *start, std::size_t row_pitch, std::size_t slice_pitch = 0)
      : first(static_cast<char *>(const_cast<void *>(start))),
        pitch(row_pitch),
        slice(slice_pitch) {}
  rows(pitched_pointer volume, position at)
      : rows(volume.ptr, volume.pitch, volume.pitch * volume.ysize) {
    first = row(at.y, at.z) + at.x;
  }

  char *row(std::size_t y, std::size_t z) const { return first + z * slice + y * pitch; }
};

inline bool is_empty(extent size) { return !size.width || !size.height || !size.depth; }

// Checks that a box lies within its allocation, which it returns; null for ordinary host memory.
inline const allocation *checked(session &held, rows box, extent size, bool on_device) {
  require(size.width <= box.pitch, error_invalid_pitch_value);
  const auto [found, room] = held->holding(box.first);
  require(box.first && (found || !on_device));
  if (found && found->base) {
    const std::size_t last_row = box.row(size.height - 1, size.depth - 1) - box.first;
    require(size.width <= room && last_row <= room - size.width);
  }
  return found && found->base ? found : nullptr;
}

inline void copy(session &held, rows to, rows from, extent size, copy_kind kind, stream queue,
                 bool wait) {
  require(kind >= host_to_host && kind <= inferred_direction, error_invalid_memcpy_direction);
  if (is_empty(size)) return;
  const bool to_known = checked(held, to, size, kind == host_to_device || kind == device_to_device);
  const bool from_known =
      checked(held, from, size, kind == device_to_host || kind == device_to_device);
  if (to.pitch == size.width && from.pitch == size.width)
    size = {size.width * size.height, 1, size.depth};
  backend::queue &commands = held->next_in(queue);
  for (std::size_t z = 0; z < size.depth; ++z) {
    for (std::size_t y = 0; y < size.height; ++y) {
      if (to.row(y, z) != from.row(y, z)) commands.copy(to.row(y, z), from.row(y, z), size.width);
    }
  }
  finish_before_exit();
  // Under CUDA, ordinary host memory can be read or reused as soon as the call returns.
  if (wait || !to_known || !from_known) held.finish(queue);
}

inline error copy(rows to, rows from, extent size, copy_kind kind, stream queue, bool wait) {
  return call([&](session &held) { copy(held, to, from, size, kind, queue, wait); });
}

inline error copy(const copy_3d_parameters *p, stream queue, bool wait) {
  if (!p) return last_error = error_invalid_value;
  return copy({p->dstPtr, p->dstPos}, {p->srcPtr, p->srcPos}, p->extent, p->kind, queue, wait);
}

inline error fill(rows to, int value, extent size, stream queue, bool wait) {
  return call([&](session &held) {
    if (is_empty(size)) return;
    const bool known = checked(held, to, size, true);
    if (to.pitch == size.width) size = {size.width * size.height, 1, size.depth};
    if (!known) held.finish(queue);  // registered memory, which the host fills
    backend::queue &commands = held->next_in(queue);
    for (std::size_t z = 0; z < size.depth; ++z) {
      for (std::size_t y = 0; y < size.height; ++y) {
        if (known)
          commands.fill(to.row(y, z), static_cast<unsigned char>(value), size.width);
        else
          std::memset(to.row(y, z), value, size.width);
      }
    }
    finish_before_exit();
    if (wait) held.finish(queue);
  });
}

}  // namespace detail

inline error memcpy(void *to, const void *from, std::size_t bytes, copy_kind kind) {
  return detail::copy({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, nullptr, true);
}

inline error memcpy_async(void *to, const void *from, std::size_t bytes, copy_kind kind,
                          stream queue = nullptr) {
  return detail::copy({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, queue, false);
}

inline error memcpy_2d(void *to, std::size_t to_pitch, const void *from, std::size_t from_pitch,
                       std::size_t width, std::size_t height, copy_kind kind) {
  return detail::copy({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, nullptr, true);
}

inline error memcpy_2d_async(void *to, std::size_t to_pitch, const void *from,
                             std::size_t from_pitch, std::size_t width, std::size_t height,
                             copy_kind kind, stream queue = nullptr) {
  return detail::copy({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, queue, false);
}

inline error memcpy_3d(const copy_3d_parameters *parameters) {
  return detail::copy(parameters, nullptr, true);
}

inline error memcpy_3d_async(const copy_3d_parameters *parameters, stream queue = nullptr) {
  return detail::copy(parameters, queue, false);
}

inline error memcpy_peer_async(void *to, int to_device, const void *from, int from_device,
                               std::size_t bytes, stream queue = nullptr) {
  if (to_device || from_device) return detail::last_error = error_invalid_device;
  return memcpy_async(to, from, bytes, device_to_device, queue);
}

inline error memcpy_peer(void *to, int to_device, const void *from, int from_device,
                         std::size_t bytes) {
  return memcpy_peer_async(to, to_device, from, from_device, bytes);
}

// Not `memset`, which argument-dependent lookup would confuse with C's for a `float4 *`.
inline error memset_device(void *to, int value, std::size_t bytes) {
  return detail::fill({to, bytes}, value, {bytes, 1, 1}, nullptr, true);
}

inline error memset_async(void *to, int value, std::size_t bytes, stream queue = nullptr) {
  return detail::fill({to, bytes}, value, {bytes, 1, 1}, queue, false);
}

inline error memset_2d(void *to, std::size_t pitch, int value, std::size_t width,
                       std::size_t height) {
  return detail::fill({to, pitch}, value, {width, height, 1}, nullptr, true);
}

inline error memset_2d_async(void *to, std::size_t pitch, int value, std::size_t width,
                             std::size_t height, stream queue = nullptr) {
  return detail::fill({to, pitch}, value, {width, height, 1}, queue, false);
}

inline error memset_3d(pitched_pointer to, int value, extent size) {
  return detail::fill({to, position{}}, value, size, nullptr, true);
}

}  // namespace gpurt
