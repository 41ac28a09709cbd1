// Dense loops, as Polybench defines them.
#include "natural.cuh"

__global__ void gemm(OUT(double) out, IN(double) a, IN(double) b, IN(double) c, double alpha, double beta,
                     int m, int n, int depth) {
    const int j = global_x(), i = global_y();
    if (i >= m || j >= n) return;
    double dot = 0;
    for (int k = 0; k < depth; ++k) dot += a[i * depth + k] * b[k * n + j];
    out[i * n + j] = alpha * dot + beta * c[i * n + j];
}

Result gemm_f64() {
    const int m = 1000, n = 1100, depth = 1200;
    Buffer<double> a(m * depth, UnitF64{1}), b(depth * n, UnitF64{2}), c(m * n, UnitF64{3}), out(m * n);
    const double us = time_launch(gemm, dim3(n, m), out, a, b, c, 1.5, 1.2, m, n, depth);
    return with_output(us, 8.0 * (m * depth + depth * n + 2 * m * n), out);
}

__global__ void gesummv(OUT(float) y, IN(float) a, IN(float) b, IN(float) x, float alpha, float beta,
                        int rows, int n) {
    const int i = global_x();
    if (i >= rows) return;
    float first = 0, second = 0;
    for (int j = 0; j < n; ++j) {
        first += a[i * n + j] * x[j];
        second += b[i * n + j] * x[j];
    }
    y[i] = alpha * first + beta * second;
}

Result gesummv_f32() {
    const int rows = 65536, n = 1024;
    Buffer<float> a(rows * n, UnitF32{1}), b(rows * n, UnitF32{2}), x(n, UnitF32{3}), y(rows);
    return with_output(time_launch(gesummv, rows, y, a, b, x, 1.5f, 1.2f, rows, n), 8.0 * rows * n, y);
}

__global__ void trmm(OUT(float) out, IN(float) a, IN(float) b, float alpha, int m, int n) {
    const int j = global_x(), i = global_y();
    if (i >= m || j >= n) return;
    float sum = b[i * n + j];
    for (int k = i + 1; k < m; ++k) sum += a[k * m + i] * b[k * n + j];
    out[i * n + j] = alpha * sum;
}

Result trmm_f32() {
    const int m = 1500, n = 1800;
    Buffer<float> a(m * m, UnitF32{1}), b(m * n, UnitF32{2}), out(m * n);
    return with_output(time_launch(trmm, dim3(n, m), out, a, b, 1.5f, m, n), 4.0 * (m * m + 2 * m * n), out);
}

__global__ void floyd_warshall(OUT(float) out, IN(float) paths, int k, int n) {
    const int j = global_x(), i = global_y();
    if (i < n && j < n) out[i * n + j] = fminf(paths[i * n + j], paths[i * n + k] + paths[k * n + j]);
}

Result floyd_warshall_f32() {
    const int n = 8000;
    Buffer<float> paths(n * n, UnitF32{1}), out(n * n);
    return with_output(time_launch(floyd_warshall, dim3(n, n), out, paths, 1234, n), 8.0 * n * n, out);
}

__global__ void row_distances(OUT(float) out, IN(float) a, int n, int features) {
    const int j = global_x(), i = global_y();
    if (i >= n || j >= n) return;
    float sum = 0;
    for (int k = 0; k < features; ++k) {
        const float apart = a[i * features + k] - a[j * features + k];
        sum += apart * apart;
    }
    out[i * n + j] = sum;
}

Result row_distances_f32() {
    const int n = 2048, features = 64;
    Buffer<float> a(n * features, UnitF32{1}), out(n * n);
    return with_output(time_launch(row_distances, dim3(n, n), out, a, n, features), 4.0 * n * (n + features), out);
}

__global__ void column_solves(OUT(double) x, OUT(double) c, IN(double) right, double side, double centre,
                              int n, int lines) {
    const int j = global_x();
    if (j >= lines) return;
    double factor = 0, value = 0;
    for (int k = 0; k < n; ++k) {
        const double pivot = 1 / (centre - side * factor);
        factor = side * pivot;
        value = (right[k * lines + j] - side * value) * pivot;
        c[k * lines + j] = factor;
        x[k * lines + j] = value;
    }
    for (int k = n - 2; k >= 0; --k) {
        value = x[k * lines + j] - c[k * lines + j] * value;
        x[k * lines + j] = value;
    }
}

Result column_solves_f64() {
    const int n = 128, lines = 1 << 17;
    Buffer<double> right(n * lines, UnitF64{1}), c(n * lines), x(n * lines);
    return with_output(time_launch(column_solves, lines, x, c, right, -1.0, 2.5, n, lines), 48.0 * n * lines, x);
}

__global__ void row_filters(OUT(float) out, IN(float) image, float decay, int lines, int n) {
    const int i = global_x();
    if (i >= lines) return;
    float carried = 0;
    for (int k = 0; k < n; ++k) {
        carried = image[i * n + k] + decay * carried;
        out[i * n + k] = carried;
    }
    for (int k = n - 2; k >= 0; --k) {
        carried = out[i * n + k] + decay * carried;
        out[i * n + k] = carried;
    }
}

Result row_filters_f32() {
    const int lines = 1 << 16, n = 256;
    Buffer<float> image(lines * n, UnitF32{1}), out(lines * n);
    return with_output(time_launch(row_filters, lines, out, image, 0.75f, lines, n), 8.0 * lines * n, out);
}

__global__ void __launch_bounds__(256) stepped_product(OUT(float) c, IN(float) a, IN(float) b, int n, int depth) {
    __shared__ float a_tile[16][132], b_tile[16][128];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 16 + tx;
    const int top = blockIdx.y * 128, left = blockIdx.x * 128;
    float sum[8][8] = {};
    for (int k0 = 0; k0 < depth; k0 += 16) {
        for (int p = 0; p < 8; ++p) {
            const int e = p * 256 + t;
            a_tile[e % 16][e / 16] = a[(top + e / 16) * depth + k0 + e % 16];
            b_tile[e / 128][e % 128] = b[(k0 + e / 128) * n + left + e % 128];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            float column[8], row[8];
            for (int r = 0; r < 8; ++r) column[r] = a_tile[k][ty * 8 + r];
            for (int s = 0; s < 8; ++s) row[s] = b_tile[k][tx * 8 + s];
            for (int r = 0; r < 8; ++r) {
                for (int s = 0; s < 8; ++s) sum[r][s] += column[r] * row[s];
            }
        }
        __syncthreads();
    }
    for (int r = 0; r < 8; ++r) {
        for (int s = 0; s < 8; ++s) c[(top + ty * 8 + r) * n + left + tx * 8 + s] = sum[r][s];
    }
}

Result stepped_product_f32() {
    const int m = 4096, n = 4096, depth = 1024;
    Buffer<float> a(m * depth, SignedF32{1}), b(depth * n, SignedF32{2}), c(m * n);
    const double us = time_on_device([&] {
        stepped_product<<<dim3(n / 128, m / 128), dim3(16, 16), 0, stream()>>>(c.data(), a.data(), b.data(), n, depth);
    });
    return with_output(us, 4.0 * (m * depth + depth * n + m * n), c);
}

__global__ void column_sums(OUT(float) out, IN(float) a, int h, int w) {
    const int x = global_x();
    if (x >= w) return;
    float sum = 0;
    for (int y = 0; y < h; ++y) sum += a[y * w + x];
    out[x] = sum;
}

Result column_sums_f32() {
    const int h = 2000, w = 65536;
    Buffer<float> a(h * w, UnitF32{1}), out(w);
    return with_output(time_launch(column_sums, w, out, a, h, w), 4.0 * h * w, out);
}
