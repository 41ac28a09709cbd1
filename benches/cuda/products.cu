// cuBLAS's products on tensor cores, in its default math mode.
#include "blas.cuh"
#include "products.cuh"

namespace {

struct Types {
    cudaDataType_t data;
    cublasComputeType_t compute;
    // cuBLAS may split a sum and round the parts to the output's type, and it may cut factors to
    // tf32 in either direction. Both change a term by at most this share.
    double term_error;
};

constexpr Types kBf16{CUDA_R_16BF, CUBLAS_COMPUTE_32F, Format<bf16>::rounding};
constexpr Types kF16{CUDA_R_16F, CUBLAS_COMPUTE_32F, Format<__half>::rounding};
constexpr Types kTf32{CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 2 * 0x1p-10};
constexpr Types kF64{CUDA_R_64F, CUBLAS_COMPUTE_64F, 0};

// cuBLAS is column-major, so it gives the row-major A * B when B is passed first.
template <class T>
void multiply(const Blas& blas, const Product<T>& p, Types types) {
    const auto [m, n, k, batch, is_b_transposed] = p.shape;
    const typename Format<T>::Sum one = 1, zero = 0;
    const cublasOperation_t on_b = is_b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int b_pitch = is_b_transposed ? k : n;
    if (batch == 1) {
        CHECK(cublasGemmEx(blas.handle, on_b, CUBLAS_OP_N, n, m, k, &one, p.b.data(), types.data, b_pitch,
                           p.a.data(), types.data, k, &zero, p.c.data(), types.data, n, types.compute,
                           CUBLAS_GEMM_DEFAULT));
    } else {
        CHECK(cublasGemmStridedBatchedEx(blas.handle, on_b, CUBLAS_OP_N, n, m, k, &one, p.b.data(), types.data,
                                         b_pitch, k * n, p.a.data(), types.data, k, m * k, &zero, p.c.data(),
                                         types.data, n, m * n, batch, types.compute, CUBLAS_GEMM_DEFAULT));
    }
}

template <class T>
Result measure(Shape shape, Types types) {
    const Product<T> p(shape);
    const Blas blas;
    const double us = time_on_device([&] { multiply(blas, p, types); });
    return p.result(us, [&](size_t i) { return p.sum(i, types.term_error); });
}

Result measure_bf16(Shape shape) { return measure<bf16>(shape, kBf16); }

template <class T>
__host__ __device__ T gelu(T x) {
    return T(0.5) * x * (1 + std::tanh(T(0.7978845608028654) * (x + T(0.044715) * x * x * x)));
}

// In place, while the cache still has much of the product. A thread has eight elements.
__global__ void add_bias_and_gelu(OUT(uint4) c, IN(uint4) bias, int row_pieces) {
    const int column = global_x(), i = blockIdx.y * row_pieces + column;
    if (column >= row_pieces) return;
    uint4 piece = c[i];
    const uint4 added = bias[column];
    auto* pairs = reinterpret_cast<__nv_bfloat162*>(&piece);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
        const float2 x = __bfloat1622float2(pairs[j]);
        const float2 y = __bfloat1622float2(reinterpret_cast<const __nv_bfloat162*>(&added)[j]);
        pairs[j] = __floats2bfloat162_rn(gelu(x.x + y.x), gelu(x.y + y.y));
    }
    c[i] = piece;
}

}  // namespace

Result product_bf16_4096() { return measure_bf16(cubes(4096)); }
Result product_bf16_8192() { return measure_bf16(cubes(8192)); }
Result product_f16_4096() { return measure<__half>(cubes(4096), kF16); }
Result product_f16_8192() { return measure<__half>(cubes(8192), kF16); }
Result product_f64_4096() { return measure<double>(cubes(4096), kF64); }
Result product_tf32_4096() { return measure<float>(cubes(4096), kTf32); }

Result shape_256() { return measure_bf16(cubes(256)); }
Result shape_512() { return measure_bf16(cubes(512)); }
Result shape_1024() { return measure_bf16(cubes(1024)); }
Result shape_2048() { return measure_bf16(cubes(2048)); }
Result shape_16x4096x4096() { return measure_bf16({16, 4096, 4096}); }
Result shape_8192x128x8192_bt() { return measure_bf16({8192, 128, 8192, 1, true}); }
Result shape_256x256x32768() { return measure_bf16({256, 256, 32768}); }
Result shape_8192x8192x256() { return measure_bf16({8192, 8192, 256}); }
Result shape_256_of_128() { return measure_bf16(cubes(128, 256)); }
Result shape_32_of_1024() { return measure_bf16(cubes(1024, 32)); }
Result shape_1000() { return measure_bf16(cubes(1000)); }
Result shape_4095x4097x4099() { return measure_bf16({4095, 4097, 4099}); }

Result bias_gelu_bf16() {
    const int n = 4096, row_pieces = n / 8;
    const Product<bf16> p(cubes(n));
    const SignedBf16 bias_at{3};
    const Buffer<bf16> bias(n, bias_at);
    const Blas blas;
    const double us = time_on_device([&] {
        multiply(blas, p, kBf16);
        add_bias_and_gelu<<<dim3(blocks_for(row_pieces), n), kBlock, 0, stream()>>>(
            p.c.as<uint4>(), bias.as<uint4>(), row_pieces);
    });
    return p.result(us, [&](size_t i) {
        const double steepest_slope = 1.13;
        const Expected sum = p.sum(i, kBf16.term_error);
        return Expected{gelu(double(sum.value) + bias_at(i % n)), steepest_slope * sum.tolerance};
    });
}
