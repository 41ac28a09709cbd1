// The elements of each kind of view, indexed by hand.
#include <memory>

#include "natural.cuh"

__global__ void window(OUT(double) out, IN(double) u, int n) {
    const int x = global_x() + 2, y = global_y() + 2, z = blockIdx.z + 2;
    if (x >= n - 2 || y >= n - 2) return;
    const int plane = n * n, i = z * plane + y * n + x;
    out[i] = u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - plane] + u[i + plane] - 5 * u[i];
}

Result window_f64() {
    const int n = 384, m = n - 4;
    Buffer<double> u(n * n * n, UnitF64{1}), out(n * n * n);
    clear(out);
    return with_output(time_launch(window, dim3(m, m, m), out, u, n), 16.0 * m * m * m, out);
}

__global__ void window_rows(OUT(uint8_t) out, IN(uint8_t) in, int n) {
    const int x = global_x(), y = global_y();
    if (x < n && y < n - 1) out[y * n + x] = 3 * in[(y + 1) * n + x];
}

Result window_rows_u8() {
    const int n = 16384;
    Buffer<uint8_t> in(n * n, RandomU8{1}), out(n * n);
    clear(out);
    return with_output(time_launch(window_rows, dim3(n, n - 1), out, in, n), 2.0 * n * (n - 1), out);
}

__global__ void red_black(OUT(float) coarse, IN(float) fine, int n) {
    const int x = global_x(), y = global_y();
    if (x < n / 2 && y < n / 2) coarse[y * (n / 2) + x] = 4 * fine[2 * y * n + 2 * x];
}

Result red_black_f32() {
    const int n = 16384;
    Buffer<float> fine(n * n, UnitF32{1}), coarse(n * n / 4);
    return with_output(time_launch(red_black, dim3(n / 2, n / 2), coarse, fine, n), 3.0 * n * n, coarse);
}

__global__ void scale_transposed(OUT(float) out, IN(float) in, float scale, int n) {
    const int x = global_x(), y = global_y();
    if (x < n && y < n) out[y * n + x] = scale * in[x * n + y];
}

static Result transposed_case(float scale) {
    const int n = 8192;
    Buffer<float> in(n * n, UnitF32{1}), out(n * n);
    return with_output(time_launch(scale_transposed, dim3(n, n), out, in, scale, n), 8.0 * n * n, out);
}

Result permuted_axes_f32() { return transposed_case(2); }
Result transposed_copy_f32() { return transposed_case(1); }

__global__ void broadcast(OUT(float) out, IN(float) a, IN(float) bias, IN(float) scale, int n) {
    const int x = global_x(), y = global_y();
    if (x < n && y < n) out[y * n + x] = a[y * n + x] * scale[y] + bias[x];
}

Result broadcast_f32() {
    const int n = 8192;
    Buffer<float> a(n * n, UnitF32{1}), bias(n, UnitF32{2}), scale(n, UnitF32{3}), out(n * n);
    return with_output(time_launch(broadcast, dim3(n, n), out, a, bias, scale, n), 8.0 * n * n, out);
}

__global__ void six_dimensions(OUT(float) out, IN(float) a, int spins, int colours, int size) {
    const int i = global_x();
    if (i >= size) return;
    const int colour = i % colours, spin = i / colours % spins, site = i / colours / spins;
    out[i] = a[i] + 2 * a[(site * spins + 3 - spin) * colours + colour];
}

Result six_dimensions_f32() {
    const int size = 48 * 48 * 48 * 48 * 12;
    Buffer<float> a(size, UnitF32{1}), out(size);
    return with_output(time_launch(six_dimensions, size, out, a, 4, 3, size), 8.0 * size, out);
}

__global__ void pack_face(OUT(double) halo, IN(double) grid, int width, int size) {
    const int i = global_x();
    if (i < size) halo[i] = grid[i / 2 * width + 1 + i % 2];
}

Result face_copy_f64() {
    const int n = 2048, width = 32, size = 2 * n * n;
    Buffer<double> grid(n * n * width, UnitF64{1}), halo(size);
    return with_output(time_launch(pack_face, size, halo, grid, width, size), 16.0 * size, halo);
}

__global__ void lines(OUT(float) next, IN(float) old, int n) {
    const int i = global_x();
    if (i >= n) return;
    float f[19], sum = 0;
    for (int k = 0; k < 19; ++k) sum += f[k] = old[k * n + i];
    const float scale = 1 / sum;
    for (int k = 0; k < 19; ++k) next[k * n + i] = f[k] * scale;
}

Result lines_f32() {
    const int n = 4000000;
    Buffer<float> old(19 * n, UnitF32{1}), next(19 * n);
    return with_output(time_launch(lines, n, next, old, n), 8.0 * 19 * n, next);
}

__global__ void line_solves(OUT(double) out, IN(double) right, int n) {
    const int x = global_x(), z = global_y();
    if (x >= n || z >= n) return;
    double carried = 0;
    for (int y = 0; y < n; ++y) out[(z * n + y) * n + x] = carried = 0.5 * carried + right[(z * n + y) * n + x];
}

Result line_solves_f64() {
    const int n = 384;
    Buffer<double> right(n * n * n, UnitF64{1}), out(n * n * n);
    return with_output(time_launch(line_solves, dim3(n, n), out, right, n), 16.0 * n * n * n, out);
}

__global__ void blocks(OUT(float) out, IN(float) a, IN(float) b, int n) {
    const int x = 4 * global_x(), y = 4 * global_y();
    if (x >= n || y >= n) return;
    float sums[4][4] = {};
    for (int k = 0; k < n; ++k) {
        for (int r = 0; r < 4; ++r) {
            for (int c = 0; c < 4; ++c) sums[r][c] += a[(y + r) * n + k] * b[k * n + x + c];
        }
    }
    for (int r = 0; r < 4; ++r) {
        for (int c = 0; c < 4; ++c) out[(y + r) * n + x + c] = sums[r][c];
    }
}

Result blocks_f32() {
    const int n = 2048;
    Buffer<float> a(n * n, UnitF32{1}), b(n * n, UnitF32{2}), out(n * n);
    return with_output(time_launch(blocks, dim3(n / 4, n / 4), out, a, b, n), 12.0 * n * n, out);
}

__global__ void group_rows(OUT(float) y, IN(float) x, int width) {
    const int start = blockIdx.x * width;
    float sum = 0;
    for (int c = threadIdx.x; c < width; c += blockDim.x) sum += x[start + c];
    const float scale = 1 / block_reduce(sum, 0.0f, Plus{});
    for (int c = threadIdx.x; c < width; c += blockDim.x) y[start + c] = x[start + c] * scale;
}

Result group_rows_f32() {
    const int rows = 16384, width = 4000;
    Buffer<float> x(rows * width, UnitF32{1}), y(rows * width);
    return with_output(time_launch(group_rows, rows * kBlock, y, x, width), 8.0 * rows * width, y);
}

struct RowStarts {
    __host__ __device__ uint32_t operator()(uint64_t r) const { return 7 * r + hash(r, 1) % 7; }
};

__global__ void segments(OUT(double) values, IN(uint32_t) starts, IN(double) scale, int rows) {
    const int r = global_x();
    if (r >= rows) return;
    const int start = starts[r], end = starts[r + 1];
    for (int k = start; k < end; ++k) values[k] = scale[r] * (k - start + 1);
}

Result segments_f64() {
    const int rows = 1 << 22;
    Buffer<uint32_t> starts(rows + 1, RowStarts{});
    Buffer<double> scale(rows, UnitF64{2}), values(7 * rows + 7);
    clear(values);
    return with_output(time_launch(segments, rows, values, starts, scale, rows), 68.0 * rows, values);
}

struct Shuffled {
    __host__ __device__ uint32_t operator()(uint64_t k) const { return k / 1024 * 1024 + k % 1024 * 5 % 1024; }
};

__global__ void permuted(OUT(float) out, IN(uint32_t) order, IN(float) source, int n) {
    const int i = global_x();
    if (i < n) out[order[i]] = source[i];
}

Result permuted_f32() {
    const int n = 1 << 26;
    Buffer<uint32_t> order(n, Shuffled{});
    Buffer<float> source(n, UnitF32{1}), out(n);
    return with_output(time_launch(permuted, n, out, order, source, n), 12.0 * n, out);
}

__global__ void gas_flux(OUT(double) flux, IN(double) density, IN(double) energy, double gamma, int n) {
    const int i = global_x() + 1;
    const auto pressure = [&](int cell) { return (gamma - 1) * density[cell] * energy[cell]; };
    if (i < n) flux[i] = pressure(i) + pressure(i - 1);
}

Result struct_f64() {
    const int n = 1 << 25;
    Buffer<double> density(n, UnitF64{1}), energy(n, UnitF64{2}), flux(n);
    clear(flux);
    return with_output(time_launch(gas_flux, n - 1, flux, density, energy, 1.4, n), 24.0 * n, flux);
}

__global__ void patches(double* const* __restrict__ next, double* const* __restrict__ old, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = y * n + x;
    if (x >= n - 1 || y >= n - 1) return;
    const double* u = old[blockIdx.z];
    next[blockIdx.z][i] = u[i - 1] + u[i + 1] + u[i - n] + u[i + n];
}

Result patches_f64() {
    const int count = 128, n = 512;
    std::vector<std::unique_ptr<Buffer<double>>> old, next;
    Buffer<double*> old_table(count), next_table(count);
    for (uint32_t k = 0; k < count; ++k) {
        old.push_back(std::make_unique<Buffer<double>>(n * n, UnitF64{k}));
        next.push_back(std::make_unique<Buffer<double>>(n * n));
        clear(*next[k]);
        double* const pair[] = {old[k]->data(), next[k]->data()};
        copy_and_wait(old_table.data() + k, pair, sizeof(double*), cudaMemcpyHostToDevice);
        copy_and_wait(next_table.data() + k, pair + 1, sizeof(double*), cudaMemcpyHostToDevice);
    }
    const double us = time_launch(patches, dim3(n - 2, n - 2, count), next_table, old_table, n);
    return with_output(us, 16.0 * count * n * n, *next[77]);
}
