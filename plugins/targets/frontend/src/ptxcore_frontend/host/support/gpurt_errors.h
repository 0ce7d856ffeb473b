// Error codes. Their numbers and printed names are CUDA's, which programs and their logs rely on.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

namespace gpurt {

enum error : int {
  success = 0,
  error_invalid_value = 1,
  error_memory_allocation = 2,
  error_initialization = 3,
  error_unloading = 4,
  error_invalid_configuration = 9,
  error_invalid_pitch_value = 12,
  error_invalid_symbol = 13,
  error_invalid_host_pointer = 16,
  error_invalid_device_pointer = 17,
  error_invalid_memcpy_direction = 21,
  error_insufficient_driver = 35,
  error_devices_unavailable = 46,
  error_invalid_device_function = 98,
  error_no_device = 100,
  error_invalid_device = 101,
  error_invalid_kernel_image = 200,
  error_no_kernel_image_for_device = 209,
  error_unsupported_limit = 215,
  error_peer_access_unsupported = 217,
  error_invalid_resource_handle = 400,
  error_not_ready = 600,
  error_illegal_address = 700,
  error_launch_out_of_resources = 701,
  error_launch_timeout = 702,
  error_peer_access_already_enabled = 704,
  error_peer_access_not_enabled = 705,
  error_set_on_active_process = 708,
  error_assert = 710,
  error_host_memory_already_registered = 712,
  error_host_memory_not_registered = 713,
  error_illegal_instruction = 715,
  error_misaligned_address = 716,
  error_launch_failure = 719,
  error_not_permitted = 800,
  error_not_supported = 801,
  error_unknown = 999,
};

namespace detail {

struct error_text {
  const char *name, *meaning;
};

inline error_text text_of(error code) {
  switch (code) {
    case success: return {"cudaSuccess", "no error"};
    case error_invalid_value: return {"cudaErrorInvalidValue", "invalid argument"};
    case error_memory_allocation: return {"cudaErrorMemoryAllocation", "out of memory"};
    case error_initialization: return {"cudaErrorInitializationError", "initialization error"};
    case error_unloading: return {"cudaErrorCudartUnloading", "driver shutting down"};
    case error_invalid_configuration:
      return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
    case error_invalid_pitch_value: return {"cudaErrorInvalidPitchValue", "invalid pitch argument"};
    case error_invalid_symbol: return {"cudaErrorInvalidSymbol", "invalid device symbol"};
    case error_invalid_host_pointer: return {"cudaErrorInvalidHostPointer", "invalid host pointer"};
    case error_invalid_device_pointer:
      return {"cudaErrorInvalidDevicePointer", "invalid device pointer"};
    case error_invalid_memcpy_direction:
      return {"cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy"};
    case error_insufficient_driver: return {"cudaErrorInsufficientDriver", "the driver is too old"};
    case error_devices_unavailable:
      return {"cudaErrorDevicesUnavailable", "the device is busy or unavailable"};
    case error_invalid_device_function:
      return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
    case error_no_device: return {"cudaErrorNoDevice", "no device was found"};
    case error_invalid_device: return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case error_invalid_kernel_image: return {"cudaErrorInvalidKernelImage", "invalid kernel image"};
    case error_no_kernel_image_for_device:
      return {"cudaErrorNoKernelImageForDevice", "no kernel image for the device"};
    case error_unsupported_limit: return {"cudaErrorUnsupportedLimit", "unsupported limit"};
    case error_peer_access_unsupported:
      return {"cudaErrorPeerAccessUnsupported", "peer access is unsupported"};
    case error_invalid_resource_handle:
      return {"cudaErrorInvalidResourceHandle", "invalid resource handle"};
    case error_not_ready: return {"cudaErrorNotReady", "device not ready"};
    case error_illegal_address: return {"cudaErrorIllegalAddress", "illegal memory access"};
    case error_launch_out_of_resources:
      return {"cudaErrorLaunchOutOfResources", "too many resources requested for launch"};
    case error_launch_timeout: return {"cudaErrorLaunchTimeout", "the launch timed out"};
    case error_peer_access_already_enabled:
      return {"cudaErrorPeerAccessAlreadyEnabled", "peer access is already enabled"};
    case error_peer_access_not_enabled:
      return {"cudaErrorPeerAccessNotEnabled", "peer access is not enabled"};
    case error_set_on_active_process:
      return {"cudaErrorSetOnActiveProcess", "the device is already in use"};
    case error_assert: return {"cudaErrorAssert", "device-side assert triggered"};
    case error_host_memory_already_registered:
      return {"cudaErrorHostMemoryAlreadyRegistered", "the memory is already registered"};
    case error_host_memory_not_registered:
      return {"cudaErrorHostMemoryNotRegistered", "the memory is not registered"};
    case error_illegal_instruction: return {"cudaErrorIllegalInstruction", "illegal instruction"};
    case error_misaligned_address: return {"cudaErrorMisalignedAddress", "misaligned address"};
    case error_launch_failure: return {"cudaErrorLaunchFailure", "unspecified launch failure"};
    case error_not_permitted: return {"cudaErrorNotPermitted", "operation not permitted"};
    case error_not_supported: return {"cudaErrorNotSupported", "operation not supported"};
    case error_unknown: return {"cudaErrorUnknown", "unknown error"};
  }
  return {"unrecognized error code", "unrecognized error code"};
}

inline thread_local error last_error = success;

// Thrown inside gpurt, and turned into a return value before it reaches the program.
struct failure {
  error code;
};

inline void require(bool condition, error code = error_invalid_value) {
  if (!condition) throw failure{code};
}

// For what would have worked under CUDA. Many programs ignore error codes, and would go on to
// print results that were never computed.
[[noreturn]] inline void fatal(const std::string &message) {
  std::fflush(nullptr);
  std::fprintf(stderr, "gpurt: %s\n", message.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace detail

inline const char *get_error_name(error code) { return detail::text_of(code).name; }
inline const char *get_error_string(error code) { return detail::text_of(code).meaning; }
inline error peek_at_last_error() { return detail::last_error; }
inline error get_last_error() { return std::exchange(detail::last_error, success); }

[[noreturn]] inline void not_ported(const char *kernel) {
  detail::fatal(std::string("kernel ") + kernel + " was not ported; see the port's warnings");
}

}  // namespace gpurt
