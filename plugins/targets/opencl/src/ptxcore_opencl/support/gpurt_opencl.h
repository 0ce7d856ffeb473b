// The OpenCL device, its shared virtual memory (SVM), command queues and events.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "gpurt_backend.h"

namespace gpurt::backend {

// Arguments are checked before they reach OpenCL, so what fails here would have worked under CUDA.
inline void check(cl_int status, const char *call) {
  if (status != CL_SUCCESS)
    detail::fatal(call + (" failed with OpenCL error " + std::to_string(status)));
}

// The text that one of the clGet...Info functions gives.
template <class Query, class... Subject> std::string text(Query query, Subject... subject) {
  std::size_t bytes = 0;
  query(subject..., 0, nullptr, &bytes);
  std::string result(bytes, '\0');
  query(subject..., bytes, result.data(), nullptr);
  return result.c_str();
}

struct device {
  cl_device_id id = choose();
  std::string name = text(clGetDeviceInfo, id, CL_DEVICE_NAME);
  std::string extensions = " " + text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS) + " ";
  cl_device_svm_capabilities svm = info<cl_device_svm_capabilities>(CL_DEVICE_SVM_CAPABILITIES);
  cl_context context;
  // A kernel must be told of all the memory that it can reach through stored pointers. That
  // slows every launch, and a CPU that shares the whole address space has no need of it.
  bool reaches_all_memory = (svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) &&
                            (info<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU);
  std::vector<void *> buffers;
  std::uint64_t buffers_version = 0;

  device() {
    require(svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, "shared virtual memory (OpenCL 2.0 or later)");
    cl_int status;
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
    check(status, "clCreateContext");
    allocate(1, memory_type_device);  // OpenCL refuses an empty list of buffers
  }

  // Zero where the device does not know the query.
  template <class T> T info(cl_device_info query) const {
    T value{};
    clGetDeviceInfo(id, query, sizeof value, &value, nullptr);
    return value;
  }

  void require(bool present, const std::string &feature) const {
    detail::require_feature(present, name, feature);
  }

  void require_extension(const std::string &extension, const std::string &purpose) const {
    require(extensions.find(" " + extension + " ") != std::string::npos,
            purpose + " (" + extension + ")");
  }

  detail::device_facts facts() const {
    return {name,
            info<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
            info<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY),
            info<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
            info<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
            info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
            info<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
            (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0,
            (svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0};
  }

  void *allocate(std::size_t bytes, memory_type type) {
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
    if (type != memory_type_device) {
      require(svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
              "fine-grained SVM for pinned and managed memory");
      flags |=
          CL_MEM_SVM_FINE_GRAIN_BUFFER | (svm & CL_DEVICE_SVM_ATOMICS ? CL_MEM_SVM_ATOMICS : 0);
    }
    void *buffer = clSVMAlloc(context, flags, bytes, 0);
    if (buffer) buffers.push_back(buffer);
    ++buffers_version;
    return buffer;
  }

  void release(void *buffer) {
    buffers.erase(std::find(buffers.begin(), buffers.end(), buffer));
    ++buffers_version;
    clSVMFree(context, buffer);
  }

 private:
  static cl_device_id choose() {
#ifndef _WIN32
    // PoCL's default method miscompiles some kernels that mix barriers with branches and loops.
    setenv("POCL_WORK_GROUP_METHOD", "cbs", /*overwrite=*/0);
#endif
    cl_uint count = 0;
    clGetPlatformIDs(0, nullptr, &count);
    std::vector<cl_platform_id> platforms(count);
    if (count) clGetPlatformIDs(count, platforms.data(), nullptr);
    std::vector<cl_device_id> ids;
    std::vector<std::string> descriptions;
    for (cl_platform_id platform : platforms) {
      if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
      std::vector<cl_device_id> found(count);
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr);
      for (cl_device_id each : found) {
        cl_device_type type = 0;
        clGetDeviceInfo(each, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
        const char *kind = type & CL_DEVICE_TYPE_GPU   ? "gpu"
                           : type & CL_DEVICE_TYPE_CPU ? "cpu"
                                                       : "other";
        ids.push_back(each);
        descriptions.push_back(kind + (": " + text(clGetDeviceInfo, each, CL_DEVICE_NAME)) + ", " +
                               text(clGetPlatformInfo, platform, CL_PLATFORM_NAME));
      }
    }
    if (ids.empty())
      detail::fatal("no OpenCL device was found; install a runtime, or check OCL_ICD_VENDORS");
    return ids[detail::chosen_device(descriptions)];
  }
};

struct marker {
  std::shared_ptr<std::remove_pointer_t<cl_event>> handle;

  bool done() const {
    cl_int status;
    check(clGetEventInfo(handle.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                         nullptr),
          "clGetEventInfo");
    if (status < 0) check(status, "a command");
    return status == CL_COMPLETE;
  }

  void wait() const {
    cl_event raw = handle.get();
    check(clWaitForEvents(1, &raw), "clWaitForEvents");
  }

  std::uint64_t nanoseconds() const {
    cl_ulong time;
    check(clGetEventProfilingInfo(handle.get(), CL_PROFILING_COMMAND_END, sizeof time, &time,
                                  nullptr),
          "clGetEventProfilingInfo");
    return time;
  }
};

struct queue {
  cl_command_queue handle;

  explicit queue(device &owner) {
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_int status;
    handle = clCreateCommandQueueWithProperties(owner.context, owner.id, properties, &status);
    check(status, "clCreateCommandQueueWithProperties");
  }
  queue(const queue &) = delete;
  ~queue() { clReleaseCommandQueue(handle); }

  void copy(void *to, const void *from, std::size_t bytes) {
    const cl_int status =
        clEnqueueSVMMemcpy(handle, CL_FALSE, to, from, bytes, 0, nullptr, nullptr);
    if (status == CL_MEM_COPY_OVERLAP) detail::fatal("a copy's source and destination overlap");
    check(status, "clEnqueueSVMMemcpy");
  }

  void fill(void *to, unsigned char byte, std::size_t bytes) {
    check(clEnqueueSVMMemFill(handle, to, &byte, 1, bytes, 0, nullptr, nullptr),
          "clEnqueueSVMMemFill");
  }

  marker mark() {
    cl_event raw;
    check(clEnqueueMarkerWithWaitList(handle, 0, nullptr, &raw), "clEnqueueMarkerWithWaitList");
    check(clFlush(handle), "clFlush");
    return {{raw, clReleaseEvent}};
  }

  void wait_for(const marker &point) {
    cl_event raw = point.handle.get();
    check(clEnqueueBarrierWithWaitList(handle, 1, &raw, nullptr), "clEnqueueBarrierWithWaitList");
  }

  void finish() { check(clFinish(handle), "clFinish"); }
};

}  // namespace gpurt::backend
