// What kernels need beyond SYCL 2020. It relies on these oneAPI extensions:
//   sycl_ext_oneapi_free_function_queries       the work-item, in any function
//   sycl_ext_oneapi_work_group_static           local memory of a fixed size, in any function
//   sycl_ext_oneapi_work_group_scratch_memory   local memory whose size the launch gives
//   sycl_ext_oneapi_device_global               variables outside functions
//   sycl_ext_oneapi_sub_group_mask              ballots
//   sycl_ext_oneapi_assert, and sycl::ext::oneapi::experimental::printf
#pragma once

#include <sycl/ext/oneapi/work_group_scratch_memory.hpp>
#include <sycl/ext/oneapi/work_group_static.hpp>
#include <sycl/sycl.hpp>

#include <assert.h>
#include <limits.h>
#include <math.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <type_traits>
#include <vector>

#include "gpurt.h"
#include "gpurt_arithmetic.h"

namespace gpurt {

namespace oneapi = sycl::ext::oneapi;
using oneapi::experimental::printf;

// Indices. A work-group is one row of work-items, so that its sub-groups are runs of consecutive
// linear ids whatever the block's shape. That shape travels as the offset of the nd_range.

inline sycl::nd_item<3> work_item() { return oneapi::this_work_item::get_nd_item<3>(); }
inline sycl::group<3> work_group() { return work_item().get_group(); }
inline sycl::sub_group sub_group() { return work_item().get_sub_group(); }

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
inline dim3 block_dim() {
    const sycl::id<3> shape = work_item().get_offset();
    return dim3(shape[2], shape[1], shape[0]);
}

namespace detail {
inline sycl::nd_range<3> shaped_range(const launch& launch) {
    const sycl::nd_range<3> flat = gpurt::nd_range(launch);
    const sycl::id<3> shape(launch.block.z, launch.block.y, launch.block.x);
    return {flat.get_global_range(), flat.get_local_range(), shape};
}
}  // namespace detail
#pragma clang diagnostic pop

inline uint3 thread_idx() {
    const unsigned id = work_item().get_local_id(2);
    const dim3 block = block_dim();
    if (block.y * block.z == 1) return {id, 0, 0};
    return {id % block.x, id / block.x % block.y, id / (block.x * block.y)};
}

inline uint3 block_idx() {
    const sycl::id<3> id = work_group().get_group_id();
    return {unsigned(id[2]), unsigned(id[1]), unsigned(id[0])};
}

inline dim3 grid_dim() {
    const sycl::range<3> range = work_group().get_group_range();
    return dim3(range[2], range[1], range[0]);
}

// Local memory.

namespace detail {
template <std::size_t Size, std::size_t Align> struct alignas(Align) bytes { unsigned char data[Size]; };
template <class Bytes, class Tag> static oneapi::experimental::work_group_static<Bytes> local_bytes;
template <auto& Variable> struct tag_of {};
}  // namespace detail

// An uninitialised T that the work-group shares. Each `[] {}` in the source has a type of its own,
// and so gets its own T. Arrays are aligned for the widest vector, since kernels load them so.
template <class T, std::size_t Align = 1, class Tag>
T& local_memory(Tag) {
    constexpr std::size_t align = std::max({Align, alignof(T), std::size_t(std::is_array_v<T> ? 16 : 1)});
    return *reinterpret_cast<T*>(&detail::local_bytes<detail::bytes<sizeof(T), align>, Tag>);
}

// The launch's `shared_bytes`, as an array such as `float[]`.
template <class T> T& dynamic_local_memory() {
    return *static_cast<T*>(oneapi::experimental::get_work_group_scratch_memory());
}

// Variables outside functions. Each stays a host variable, which gives the type and first value.

namespace detail {
template <auto& Variable> using type_of = std::remove_reference_t<decltype(Variable)>;

// The compiler cannot register a device_global whose name holds an unnamed namespace: use a hash.
template <auto& Variable> constexpr unsigned long long hash_of() {
    unsigned long long hash = 0;
    for (const char letter : __PRETTY_FUNCTION__) hash = (hash ^ letter) * 0x100000001b3;
    return hash >> 1;
}
template <unsigned long long Hash> static oneapi::experimental::device_global<void*> address_slot;

struct binding {
    oneapi::experimental::device_global<void*>* slot;
    void* (*address)();
    void* bound = nullptr;
};
inline std::vector<binding>& bindings() {
    static std::vector<binding> all;
    return all;
}

template <auto& Variable> type_of<Variable>& managed_storage() {
    static type_of<Variable>& storage = make_managed<type_of<Variable>>(Variable);
    return storage;
}
template <auto& Variable, bool Managed> void* address_of_copy() {
    if constexpr (Managed) return (void*)&managed_storage<Variable>();
    else return (void*)device_address(Variable);
}
template <auto& Variable, bool Managed>
static const bool is_bound =
    (bindings().push_back({&address_slot<hash_of<Variable>()>, address_of_copy<Variable, Managed>}), true);

inline void bind_variables() {
    static std::mutex mutex;
    const std::lock_guard<std::mutex> lock(mutex);
    for (binding& each : bindings()) {
        void* address = each.address();
        if (address == each.bound) continue;
        default_queue().memcpy(*each.slot, &address).wait();
        each.bound = address;
    }
}
}  // namespace detail

// Tells the host of a variable that kernels use, where only the device's pass would see the use.
template <auto& Variable, bool Managed = false> static constexpr bool used_on_device() {
    return (void)&detail::is_bound<Variable, Managed>, true;
}

// In a kernel, the device's copy of the variable. On the host, the variable itself.
template <auto& Variable> static detail::type_of<Variable>& device_copy() {
#ifdef __SYCL_DEVICE_ONLY__
    return *static_cast<detail::type_of<Variable>*>(detail::address_slot<detail::hash_of<Variable>()>.get());
#else
    used_on_device<Variable>();
    return Variable;
#endif
}

// The one copy, in shared USM, that kernels and the host both use.
template <auto& Variable> static detail::type_of<Variable>& managed_copy() {
#ifdef __SYCL_DEVICE_ONLY__
    return device_copy<Variable>();
#else
    used_on_device<Variable, true>();
    return detail::managed_storage<Variable>();
#endif
}

// The work-group's copy, in local memory.
template <auto& Variable> detail::type_of<Variable>& local_copy() {
    using T = detail::type_of<Variable>;
    if constexpr (std::is_array_v<T> && !std::extent_v<T>) return dynamic_local_memory<T>();
    else return local_memory<T, 16>(detail::tag_of<Variable>());
}

// Launches.

namespace detail {
// Each work-item runs a copy of the body, and so may change the kernel's parameters. Those that
// SYCL would refuse to copy, such as a class with a destructor, travel as their bytes.
template <class Body, bool = std::is_trivially_copyable_v<Body>> struct carried {
    explicit carried(const Body& given) : body(given) {}
    void run() const { Body{body}(); }
    Body body;
};
template <class Body> struct carried<Body, false> {
    explicit carried(const Body& given) { std::memcpy(&body, (const void*)&given, sizeof(Body)); }
    void run() const {
        auto own = body;
        reinterpret_cast<Body&>(own)();
    }
    bytes<sizeof(Body), alignof(Body)> body;
};
}  // namespace detail

// Runs `body` for each work-item of the launch's nd_range, on its in-order queue.
// `SubGroupSize` is 32 for a kernel that works with warps, and else the device chooses.
// Kernels are known by name across files, so static ones that share a name each give a `File` tag.
template <int SubGroupSize = 0, class File = void, class Body>
void parallel_for(const launch& launch, const Body& body) {
    static_assert(SubGroupSize == 0 || SubGroupSize == 32);
    namespace experimental = oneapi::experimental;
    const detail::carried<Body> kernel(body);
    const experimental::properties scratch{
        experimental::work_group_scratch_size(std::max<std::size_t>(launch.shared_bytes, 16))};
    detail::bind_variables();
    submit(launch, [&](sycl::handler& handler) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#pragma clang diagnostic ignored "-Wignored-attributes"  // of a conflict that these two do not have
        if constexpr (SubGroupSize == 32) {
            handler.parallel_for(detail::shaped_range(launch), scratch,
                                 [=](sycl::nd_item<3>) [[sycl::reqd_sub_group_size(32)]] { kernel.run(); });
        } else {
            handler.parallel_for(detail::shaped_range(launch), scratch, [=](sycl::nd_item<3>) { kernel.run(); });
        }
#pragma clang diagnostic pop
    }, SubGroupSize ? uses_sub_groups : 0);
    // DPC++ 2025.3 can release the wrong events, and fail a launch, if that comes while the first
    // launch from a device image is still setting up its device_globals.
    static std::atomic<bool> has_run{false};
    if (!detail::bindings().empty() && !has_run.exchange(true)) stream_synchronize(launch.queue);
}

}  // namespace gpurt

#include "gpurt_collectives.h"
