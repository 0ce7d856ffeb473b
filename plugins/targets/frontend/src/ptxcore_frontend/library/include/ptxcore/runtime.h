// The runtime API, declared for host code only.
//
// The reader needs host code just to find the kernels that it instantiates, and the target's
// compiler checks each call later. So one declaration that takes anything stands for all the C and
// C++ overloads of a function, in every version of CUDA.
#pragma once
#include "runtime_types.h"

// What clang turns <<<...>>> into.
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);

const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth);
cudaPos make_cudaPos(size_t x, size_t y, size_t z);
cudaPitchedPtr make_cudaPitchedPtr(void* pointer, size_t pitch, size_t xsize, size_t ysize);

// These have their own signatures, for code that takes their address or passes a braced list.
cudaError_t cudaFree(void* pointer);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent);
cudaError_t cudaMemset3D(cudaPitchedPtr pointer, int value, cudaExtent extent);
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0, cudaStream_t stream = 0);

#define PTXCORE_API(name) template <class... Arguments> cudaError_t name(Arguments&&...);
PTXCORE_API(cudaGetLastError) PTXCORE_API(cudaPeekAtLastError) PTXCORE_API(cudaGetDeviceCount)
PTXCORE_API(cudaGetDevice) PTXCORE_API(cudaSetDevice) PTXCORE_API(cudaChooseDevice)
PTXCORE_API(cudaGetDeviceProperties) PTXCORE_API(cudaDeviceGetAttribute) PTXCORE_API(cudaDeviceSynchronize)
PTXCORE_API(cudaThreadSynchronize) PTXCORE_API(cudaDeviceReset) PTXCORE_API(cudaThreadExit)
PTXCORE_API(cudaSetDeviceFlags) PTXCORE_API(cudaGetDeviceFlags) PTXCORE_API(cudaDeviceGetLimit)
PTXCORE_API(cudaDeviceSetLimit) PTXCORE_API(cudaDeviceSetCacheConfig) PTXCORE_API(cudaDeviceGetCacheConfig)
PTXCORE_API(cudaDeviceSetSharedMemConfig) PTXCORE_API(cudaDeviceCanAccessPeer)
PTXCORE_API(cudaDeviceEnablePeerAccess) PTXCORE_API(cudaDeviceDisablePeerAccess)
PTXCORE_API(cudaDeviceGetStreamPriorityRange) PTXCORE_API(cudaDriverGetVersion)
PTXCORE_API(cudaRuntimeGetVersion) PTXCORE_API(cudaProfilerStart) PTXCORE_API(cudaProfilerStop)
PTXCORE_API(cudaMalloc) PTXCORE_API(cudaMallocAsync) PTXCORE_API(cudaFreeAsync) PTXCORE_API(cudaMallocPitch)
PTXCORE_API(cudaMallocHost) PTXCORE_API(cudaHostAlloc) PTXCORE_API(cudaMallocManaged)
PTXCORE_API(cudaHostRegister) PTXCORE_API(cudaHostUnregister) PTXCORE_API(cudaHostGetDevicePointer)
PTXCORE_API(cudaMemGetInfo) PTXCORE_API(cudaMemPrefetchAsync) PTXCORE_API(cudaMemAdvise)
PTXCORE_API(cudaStreamAttachMemAsync) PTXCORE_API(cudaPointerGetAttributes) PTXCORE_API(cudaMemcpy)
PTXCORE_API(cudaMemcpyAsync) PTXCORE_API(cudaMemcpy2D) PTXCORE_API(cudaMemcpy2DAsync)
PTXCORE_API(cudaMemcpy3D) PTXCORE_API(cudaMemcpy3DAsync) PTXCORE_API(cudaMemcpyPeer)
PTXCORE_API(cudaMemcpyPeerAsync) PTXCORE_API(cudaMemset) PTXCORE_API(cudaMemsetAsync)
PTXCORE_API(cudaMemset2D) PTXCORE_API(cudaMemset2DAsync) PTXCORE_API(cudaMemcpyToSymbol)
PTXCORE_API(cudaMemcpyToSymbolAsync) PTXCORE_API(cudaMemcpyFromSymbol) PTXCORE_API(cudaMemcpyFromSymbolAsync)
PTXCORE_API(cudaGetSymbolAddress) PTXCORE_API(cudaGetSymbolSize) PTXCORE_API(cudaStreamCreate)
PTXCORE_API(cudaStreamCreateWithFlags) PTXCORE_API(cudaStreamCreateWithPriority)
PTXCORE_API(cudaStreamSynchronize) PTXCORE_API(cudaStreamQuery) PTXCORE_API(cudaStreamWaitEvent)
PTXCORE_API(cudaStreamGetFlags) PTXCORE_API(cudaStreamGetPriority) PTXCORE_API(cudaStreamAddCallback)
PTXCORE_API(cudaLaunchHostFunc) PTXCORE_API(cudaEventCreate) PTXCORE_API(cudaEventCreateWithFlags)
PTXCORE_API(cudaEventRecord) PTXCORE_API(cudaEventSynchronize) PTXCORE_API(cudaEventQuery)
PTXCORE_API(cudaEventElapsedTime) PTXCORE_API(cudaFuncGetAttributes) PTXCORE_API(cudaFuncSetAttribute)
PTXCORE_API(cudaFuncSetCacheConfig) PTXCORE_API(cudaFuncSetSharedMemConfig)
PTXCORE_API(cudaOccupancyMaxActiveBlocksPerMultiprocessor) PTXCORE_API(cudaOccupancyMaxPotentialBlockSize)
#undef PTXCORE_API
