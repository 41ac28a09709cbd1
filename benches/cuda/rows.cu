// Row kernels of neural networks, stored in bf16 and computed in f32.
#include <cuda_bf16.h>

#include "natural.cuh"

using bf16 = __nv_bfloat16;
constexpr int kRows = 16384, kColumns = 4096;

__global__ void softmax(OUT(bf16) y, IN(bf16) x, int n) {
    const int start = blockIdx.x * n;
    float largest = -INFINITY, total = 0;
    for (int c = threadIdx.x; c < n; c += kBlock) largest = fmaxf(largest, float(x[start + c]));
    largest = block_reduce(largest, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    for (int c = threadIdx.x; c < n; c += kBlock) total += expf(float(x[start + c]) - largest);
    total = block_reduce(total, 0.0f, Plus{});
    for (int c = threadIdx.x; c < n; c += kBlock) y[start + c] = expf(float(x[start + c]) - largest) / total;
}

Result softmax_bf16() {
    Buffer<bf16> x(kRows * kColumns, SignedBf16{1}), y(kRows * kColumns);
    return with_output(time_launch(softmax, kRows * kBlock, y, x, kColumns), 4.0 * kRows * kColumns, y);
}

__global__ void rms_norm(OUT(bf16) y, IN(bf16) x, IN(bf16) gain, int n) {
    const int start = blockIdx.x * n;
    float squares = 0;
    for (int c = threadIdx.x; c < n; c += kBlock) squares += float(x[start + c]) * float(x[start + c]);
    const float scale = 1 / sqrtf(block_reduce(squares, 0.0f, Plus{}) / n + 1e-5f);
    for (int c = threadIdx.x; c < n; c += kBlock) y[start + c] = float(x[start + c]) * scale * float(gain[c]);
}

Result rms_norm_bf16() {
    Buffer<bf16> x(kRows * kColumns, SignedBf16{1}), gain(kColumns, SignedBf16{2}), y(kRows * kColumns);
    return with_output(time_launch(rms_norm, kRows * kBlock, y, x, gain, kColumns), 4.0 * kRows * kColumns, y);
}

struct alignas(16) Eight {
    bf16 at[8];
};

// A warp for each row, whose threads load eight neighbouring columns at a time.
__global__ void matvec(OUT(bf16) y, IN(bf16) a, IN(bf16) x, int n) {
    const int r = global_x() / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int start = lane * 8; start < n; start += 32 * 8) {
        const Eight left = *reinterpret_cast<const Eight*>(a + r * n + start);
        const Eight right = *reinterpret_cast<const Eight*>(x + start);
        for (int c = 0; c < 8; ++c) sum += float(left.at[c]) * float(right.at[c]);
    }
    sum = warp_reduce(sum, Plus{});
    if (lane == 0) y[r] = sum;
}

Result matvec_bf16() {
    const int rows = 2 * kRows;
    Buffer<bf16> a(rows * kColumns, SignedBf16{1}), x(kColumns, SignedBf16{2}), y(rows);
    return with_output(time_launch(matvec, rows * 32, y, a, x, kColumns), 2.0 * rows * kColumns, y);
}

__global__ void scale_and_add(OUT(bf16) out, IN(bf16) x, IN(bf16) gain, IN(bf16) bias, int rows, int n) {
    const int c = global_x(), r = global_y();
    if (c < n && r < rows) out[r * n + c] = x[r * n + c] * gain[c] + bias[c];
}

Result scale_and_add_bf16() {
    const int rows = 2 * kRows, n = kColumns;
    Buffer<bf16> x(rows * n, SignedBf16{1}), gain(n, SignedBf16{2}), bias(n, SignedBf16{3}), out(rows * n);
    return with_output(time_launch(scale_and_add, dim3(n, rows), out, x, gain, bias, rows, n), 4.0 * rows * n, out);
}
