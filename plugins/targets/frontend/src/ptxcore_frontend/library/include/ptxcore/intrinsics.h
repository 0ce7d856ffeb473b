#pragma once
template <class T> __device__ inline T __ldg(const T* address) { return *address; }
