// Host support for a program ported to SYCL: submits its kernels.
#ifndef GPURT_H
#define GPURT_H

#include "gpurt_sycl.h"
// The rest builds on the back end.
#include "gpurt_api.h"

namespace gpurt {

// Work-groups are flat, so that a warp is a sub-group.
inline sycl::nd_range<3> nd_range(const launch &shape) {
  return {{shape.grid.z, shape.grid.y, shape.grid.x * shape.threads()}, {1, 1, shape.threads()}};
}

// The default stream's queue, for SYCL code of the program's own.
inline sycl::queue &default_queue() {
  detail::session held;
  return held->next_in(nullptr).handle;
}

// Submits a command group to the launch's stream. `commands` must not call gpurt's host functions.
template <class CommandGroup>
void submit(const launch &shape, CommandGroup commands, unsigned uses = 0) {
  detail::launch_kernel(shape, [&](detail::session &held) {
    const backend::device &device = held->device;
    if (uses & uses_sub_groups) {
      const auto &sizes = device.sub_group_sizes;
      device.require(std::count(sizes.begin(), sizes.end(), 32), "sub-groups of 32");
    }
    if (uses & uses_fp64) device.require(device.handle.has(sycl::aspect::fp64), "double precision");
    if (uses & uses_atomics64)
      device.require(device.handle.has(sycl::aspect::atomic64), "64-bit atomics");
    held->next_in(shape.queue).handle.submit(commands);
  });
}

}  // namespace gpurt

#if __has_include("gpurt_device.h")
#include "gpurt_device.h"
#endif

#endif
