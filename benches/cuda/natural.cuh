// What the natural kernels share. They are frozen: none may be slowed, or changed to suit Sikl.
#pragma once

#include "cases.cuh"
#include "inputs.cuh"
#include "timing.cuh"
#include "verify.cuh"

#define IN(T) const T* __restrict__
#define OUT(T) T* __restrict__

__device__ inline int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

template <class T>
T* as_argument(const Buffer<T>& buffer) { return buffer.data(); }
template <class T>
T as_argument(const T& value) { return value; }

// One thread for each item: in blocks of 256 along a line, and of 32 x 8 in a plane.
template <class Kernel, class... Arguments>
void launch(Kernel kernel, dim3 items, const Arguments&... arguments) {
    const dim3 block = items.y == 1 ? dim3(kBlock) : dim3(32, 8);
    const dim3 grid(blocks_for(items.x, block.x), blocks_for(items.y, block.y), items.z);
    kernel<<<grid, block, 0, stream()>>>(as_argument(arguments)...);
}

template <class Kernel, class... Arguments>
double time_launch(Kernel kernel, dim3 items, const Arguments&... arguments) {
    return time_on_device([&] { launch(kernel, items, arguments...); });
}

template <class T>
void clear(const Buffer<T>& buffer) {
    CHECK(cudaMemsetAsync(buffer.data(), 0, buffer.bytes(), stream()));
}

// A result that Sikl's side compares with its own: the mean size of all elements, and 256 of them.
template <class T>
Result with_output(double us, double bytes, const Buffer<T>& out) {
    std::vector<T> host(out.size());
    copy_and_wait(host.data(), out.data(), out.bytes(), cudaMemcpyDeviceToHost);
    double total = 0;
    for (const T value : host) total += std::abs(double(value));
    if (!std::isfinite(total)) return {us, bytes, 0, false};
    std::vector<double> digest{total / host.size()};
    for (int k = 0; k < 256; ++k) digest.push_back(double(host[hash(k, 0) % host.size()]));
    return {us, bytes, 0, true, digest};
}

// Every lane receives the result.
template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = combine(value, __shfl_xor_sync(0xFFFFFFFFu, value, offset));
    }
    return value;
}

// Every thread of a block of kBlock receives the result.
template <class T, class Combine>
__device__ T block_reduce(T value, T identity, Combine combine) {
    __shared__ T totals[kBlock / 32];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, lane = thread % 32;
    value = warp_reduce(value, combine);
    if (lane == 0) totals[thread / 32] = value;
    __syncthreads();
    value = lane < kBlock / 32 ? totals[lane] : identity;
    __syncthreads();
    return warp_reduce(value, combine);
}

struct Plus {
    template <class T>
    __device__ T operator()(T a, T b) const { return a + b; }
};
