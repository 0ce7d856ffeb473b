#pragma once
enum cudaError { cudaSuccess }; typedef cudaError cudaError_t;
typedef struct CUstream_st* cudaStream_t; typedef struct CUevent_st* cudaEvent_t;
enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
struct cudaDeviceProp { char name[256]; int multiProcessorCount, warpSize, maxThreadsPerBlock, major, minor; size_t sharedMemPerBlock; };
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
const char *cudaGetErrorName(cudaError_t), *cudaGetErrorString(cudaError_t);
#define A(n) template <class... T> cudaError_t n(const T&...);
A(cudaDeviceSynchronize) A(cudaEventCreate) A(cudaEventDestroy) A(cudaEventElapsedTime) A(cudaEventRecord) A(cudaEventSynchronize) A(cudaFree) A(cudaFreeHost) A(cudaGetDevice) A(cudaGetDeviceProperties) A(cudaGetLastError) A(cudaMalloc) A(cudaMallocHost) A(cudaMallocManaged) A(cudaMemcpy) A(cudaMemcpyAsync) A(cudaMemcpyFromSymbol) A(cudaMemcpyToSymbol) A(cudaMemset) A(cudaMemsetAsync) A(cudaPeekAtLastError) A(cudaStreamCreate) A(cudaStreamDestroy)
#undef A
