// The inputs and checks of matrix products on tensor cores.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "natural.cuh"

using bf16 = __nv_bfloat16;

// A batch of row-major products of an m x k matrix and a k x n one, which may be stored as n x k.
struct Shape {
    size_t m, n, k, batch = 1;
    bool is_b_transposed = false;
};

constexpr Shape cubes(size_t side, size_t batch = 1) { return {side, side, side, batch}; }

// A type's inputs, the type of its sums, and the most that rounding to it changes a number, as a share.
template <class T>
struct Format;
template <>
struct Format<bf16> {
    using Input = SignedBf16;
    using Sum = float;
    static constexpr double rounding = 0x1p-8;
};
template <>
struct Format<__half> {
    using Input = SignedF16;
    using Sum = float;
    static constexpr double rounding = 0x1p-11;
};
template <>
struct Format<float> {
    using Input = SignedF32;
    using Sum = float;
    static constexpr double rounding = 0x1p-24;
};
template <>
struct Format<double> {
    using Input = SignedF64;
    using Sum = double;
    static constexpr double rounding = 0x1p-53;
};

template <class T>
struct Product {
    using Input = typename Format<T>::Input;
    const Shape shape;
    const Buffer<T> a, b, c;

    explicit Product(Shape s)
        : shape(s), a(s.batch * s.m * s.k, Input{1}), b(s.batch * s.k * s.n, Input{2}), c(s.batch * s.m * s.n) {}

    // Element i before it is rounded to T. Each addition may lose a whole last place, since tensor cores
    // truncate, and k such errors grow as its root. Each term may be off by a further `term_error` of itself.
    Expected sum(size_t i, double term_error) const {
        const auto [m, n, k, batch, is_b_transposed] = shape;
        const size_t row = i / n, column = i % n, b_start = row / m * k * n;
        Sum terms;
        for (size_t j = 0; j < k; ++j) {
            const size_t in_b = is_b_transposed ? column * k + j : j * n + column;
            terms.add(double(Input{1}(row * k + j)) * Input{2}(b_start + in_b));
        }
        return terms.within(2 * Format<typename Format<T>::Sum>::rounding * std::sqrt(k) + term_error);
    }

    // Checks samples of c against `reference(i)` rounded to T, and takes the digest.
    template <class Reference>
    Result result(double us, Reference reference) const {
        Result result = with_output(us, a.bytes() + b.bytes() + c.bytes(), c);
        result.flops = 2.0 * c.size() * shape.k;
        result.ok &= all_close(c, c.size() > 1 << 21 ? 8171 : 251, [&](size_t i) {
            const Expected want = reference(i);
            const long double rounding = Format<T>::rounding * (std::abs(want.value) + want.tolerance);
            return Expected{want.value, want.tolerance + rounding};
        });
        return result;
    }
};
