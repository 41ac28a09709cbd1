// Stencils and a transpose with one thread for each point.
#include "natural.cuh"

__global__ void jacobi_1d(OUT(float) b, IN(float) a, int n) {
    const int i = global_x() + 1;
    if (i < n - 1) b[i] = 0.33333f * (a[i - 1] + a[i] + a[i + 1]);
}

Result jacobi_1d_f32() {
    const int n = 100000000;
    Buffer<float> a(n, UnitF32{1}), b(n);
    clear(b);
    return with_output(time_launch(jacobi_1d, n - 2, b, a, n), 8.0 * n, b);
}

__global__ void jacobi_2d(OUT(float) b, IN(float) a, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = y * n + x;
    if (x < n - 1 && y < n - 1) b[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i + n] + a[i - n]);
}

Result jacobi_2d_f32() {
    const int n = 10000;
    Buffer<float> a(n * n, UnitF32{1}), b(n * n);
    clear(b);
    return with_output(time_launch(jacobi_2d, dim3(n - 2, n - 2), b, a, n), 8.0 * n * n, b);
}

__global__ void heat_3d(OUT(double) b, IN(double) a, int n) {
    const int x = global_x() + 1, y = global_y() + 1, z = blockIdx.z + 1;
    if (x >= n - 1 || y >= n - 1) return;
    const int plane = n * n, i = z * plane + y * n + x;
    b[i] = 0.125 * (a[i + plane] - 2 * a[i] + a[i - plane]) + 0.125 * (a[i + n] - 2 * a[i] + a[i - n]) +
           0.125 * (a[i + 1] - 2 * a[i] + a[i - 1]) + a[i];
}

Result heat_3d_f64() {
    const int n = 391;
    Buffer<double> a(n * n * n, UnitF64{1}), b(n * n * n);
    clear(b);
    return with_output(time_launch(heat_3d, dim3(n - 2, n - 2, n - 2), b, a, n), 16.0 * n * n * n, b);
}

__global__ void wave_3d(OUT(float) next, IN(float) u, IN(float) old, IN(float) speed, int n) {
    const float weights[5] = {-8.541667f, 1.6f, -0.2f, 0.025397f, -0.001786f};
    const int x = global_x(), y = global_y(), z = blockIdx.z;
    if (x < 4 || y < 4 || z < 4 || x >= n - 4 || y >= n - 4 || z >= n - 4) return;
    const int plane = n * n, i = z * plane + y * n + x;
    float laplacian = weights[0] * u[i];
    for (int r = 1; r <= 4; ++r) {
        const float along = u[i - r] + u[i + r], across = u[i - r * n] + u[i + r * n];
        laplacian += weights[r] * (along + across + u[i - r * plane] + u[i + r * plane]);
    }
    next[i] = 2 * u[i] - old[i] + speed[i] * laplacian;
}

Result wave_3d_f32() {
    const int n = 384, size = n * n * n;
    Buffer<float> u(size, UnitF32{1}), old(size, UnitF32{2}), speed(size, UnitF32{3}), next(size);
    clear(next);
    return with_output(time_launch(wave_3d, dim3(n, n, n), next, u, old, speed, n), 16.0 * size, next);
}

__global__ void transpose_plain(OUT(float) out, IN(float) in, int h, int w) {
    const int x = global_x(), y = global_y();
    if (x < w && y < h) out[y * w + x] = in[x * h + y];
}

Result transpose_plain_f32() {
    const int h = 8192, w = 12288;
    Buffer<float> in(h * w, UnitF32{1}), out(h * w);
    return with_output(time_launch(transpose_plain, dim3(w, h), out, in, h, w), 8.0 * h * w, out);
}

__global__ void residual_norm(OUT(double) norm, IN(double) u, IN(double) f, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = y * n + x;
    double residual = 0;
    if (x < n - 1 && y < n - 1) residual = f[i] - (4 * u[i] - (u[i - 1] + u[i + 1] + u[i - n] + u[i + n]));
    const double total = block_reduce(residual * residual, 0.0, Plus{});
    if (threadIdx.x == 0 && threadIdx.y == 0) atomicAdd(norm, total);
}

Result residual_norm_f64() {
    const int n = 6000;
    Buffer<double> u(n * n, UnitF64{1}), f(n * n, UnitF64{2}), norm(1);
    const double us = time_on_device([&] {
        clear(norm);
        launch(residual_norm, dim3(n - 2, n - 2), norm, u, f, n);
    });
    return with_output(us, 16.0 * n * n, norm);
}
