// What a back end builds on. Its gpurt.h includes this file, defines the following in namespace
// gpurt::backend, and then includes gpurt_api.h. Each reports an error by throwing detail::failure.
//
//   struct device  facts(), allocate(bytes, memory_type) -> pointer or null, release(pointer)
//   struct queue   queue(device &); in order: copy(to, from, bytes), fill(to, byte, bytes),
//                  mark() -> marker, wait_for(marker); finish()
//   struct marker  copyable; done(), wait(), nanoseconds()
#pragma once

#include <cstddef>

#include "gpurt_errors.h"
#include "gpurt_properties.h"
#include "gpurt_vectors.h"

// The release of the CUDA runtime whose behaviour gpurt follows.
#define GPURT_VERSION 12080
// The calling convention of host functions and stream callbacks.
#define GPURT_CALLBACK

namespace gpurt {

// In a namespace with no functions, so that passing a stream to a program's own `copy` or
// `release` does not bring gpurt's into the call by argument-dependent lookup.
namespace handles {
struct stream_state;
struct event_state;
}  // namespace handles

namespace detail {
using handles::event_state;
using handles::stream_state;

// Keeps a parameter out of template argument deduction.
template <class T> struct identity {
  using type = T;
};
template <class T> using exactly = typename identity<T>::type;
}  // namespace detail

using stream = detail::stream_state *;
using event = detail::event_state *;

enum memory_type {
  memory_type_unregistered,
  memory_type_host,
  memory_type_device,
  memory_type_managed,
};

// What a kernel needs of the device and of its launch.
enum : unsigned {
  uses_dynamic_shared = 1,
  uses_sub_groups = 2,
  uses_fp64 = 4,
  uses_atomics64 = 8,
};

// The shape of a kernel's launch, and its stream.
struct launch {
  dim3 grid, block;
  std::size_t shared_bytes;
  stream queue;

  launch(dim3 blocks, dim3 threads_each, std::size_t dynamic_shared = 0, stream on = nullptr)
      : grid(blocks), block(threads_each), shared_bytes(dynamic_shared), queue(on) {}

  std::size_t threads() const { return std::size_t{block.x} * block.y * block.z; }
};

namespace detail {

inline void require_feature(bool present, const std::string &device, const std::string &feature) {
  if (!present) {
    fatal("this program needs " + feature + ", which the device \"" + device +
          "\" lacks; GPURT_DEVICE chooses another");
  }
}

// The position in `devices` of the one to use: the first that GPURT_DEVICE names a part of, else
// the first GPU, else the first. Each entry starts with "gpu", "cpu" or "other".
template <class Descriptions> std::size_t chosen_device(const Descriptions &devices) {
  const char *wanted = std::getenv("GPURT_DEVICE");
  const bool named = wanted && *wanted;
  std::string listing;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (named ? devices[i].find(wanted) != std::string::npos : devices[i].find("gpu") == 0)
      return i;
    listing += "\n  " + devices[i];
  }
  if (named) fatal(std::string("GPURT_DEVICE=") + wanted + " matches none of:" + listing);
  return 0;
}

}  // namespace detail
}  // namespace gpurt
