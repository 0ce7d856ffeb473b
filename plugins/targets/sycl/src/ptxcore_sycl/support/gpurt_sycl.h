// The SYCL device, its unified shared memory (USM), in-order queues and events.
#pragma once

#include <sycl/sycl.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "gpurt_backend.h"

namespace gpurt::backend {

struct device {
  sycl::device handle = choose();
  sycl::context context{handle};
  std::string name = handle.get_info<sycl::info::device::name>();
  std::vector<std::size_t> sub_group_sizes = handle.get_info<sycl::info::device::sub_group_sizes>();

  void require(bool present, const std::string &feature) const {
    detail::require_feature(present, name, feature);
  }

  detail::device_facts facts() const {
    namespace info = sycl::info::device;
    return {name,
            handle.get_info<info::max_compute_units>(),
            handle.get_info<info::max_clock_frequency>(),
            handle.get_info<info::max_work_group_size>(),
            handle.get_info<info::global_mem_size>(),
            handle.get_info<info::local_mem_size>(),
            handle.get_info<info::global_mem_cache_size>(),
            handle.is_cpu(),
            handle.has(sycl::aspect::usm_shared_allocations),
            handle.is_cpu() || handle.has(sycl::aspect::usm_system_allocations)};
  }

  void *allocate(std::size_t bytes, memory_type type) {
    if (type == memory_type_device) {
      require(handle.has(sycl::aspect::usm_device_allocations), "device USM");
      return sycl::malloc_device(bytes, handle, context);
    }
    if (type == memory_type_host) {
      require(handle.has(sycl::aspect::usm_host_allocations), "host USM for pinned memory");
      return sycl::malloc_host(bytes, context);
    }
    require(handle.has(sycl::aspect::usm_shared_allocations), "shared USM for managed memory");
    return sycl::malloc_shared(bytes, handle, context);
  }

  void release(void *pointer) { sycl::free(pointer, context); }

 private:
  static sycl::device choose() {
    const std::vector<sycl::device> devices = sycl::device::get_devices();
    if (devices.empty())
      detail::fatal("no SYCL device was found; install a runtime, or check sycl-ls");
    std::vector<std::string> descriptions;
    for (const sycl::device &each : devices) {
      const char *kind = each.is_gpu() ? "gpu" : each.is_cpu() ? "cpu" : "other";
      descriptions.push_back(kind + (": " + each.get_info<sycl::info::device::name>()) + ", " +
                             each.get_platform().get_info<sycl::info::platform::name>());
    }
    return devices[detail::chosen_device(descriptions)];
  }
};

struct marker {
  sycl::event handle;

  bool done() const {
    return handle.get_info<sycl::info::event::command_execution_status>() ==
           sycl::info::event_command_status::complete;
  }

  void wait() { handle.wait_and_throw(); }

  std::uint64_t nanoseconds() const {
    return handle.get_profiling_info<sycl::info::event_profiling::command_end>();
  }
};

struct queue {
  sycl::queue handle;
  // SYCL 2020 has no empty command, so markers write to this byte.
  char *scratch = sycl::malloc_device<char>(1, handle);

  explicit queue(device &owner)
      : handle(owner.context, owner.handle, rethrow,
               {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()}) {}
  queue(const queue &) = delete;
  ~queue() { sycl::free(scratch, handle); }

  void copy(void *to, const void *from, std::size_t bytes) { handle.memcpy(to, from, bytes); }
  void fill(void *to, unsigned char byte, std::size_t bytes) { handle.memset(to, byte, bytes); }
  marker mark() { return {handle.memset(scratch, 0, 1)}; }
  void wait_for(const marker &point) { handle.memset(scratch, 0, 1, point.handle); }
  void finish() { handle.wait_and_throw(); }

 private:
  static void rethrow(sycl::exception_list errors) {
    for (const std::exception_ptr &each : errors) std::rethrow_exception(each);
  }
};

}  // namespace gpurt::backend
