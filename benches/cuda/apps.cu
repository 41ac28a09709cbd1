// Loops of hydrodynamics and transport codes, as RAJAPerf's Apps group defines them.
#include "natural.cuh"

__global__ void pressure(OUT(double) out, IN(double) compression, IN(double) energy, IN(double) volume,
                         double factor, double cut, double largest_volume, double least, int n) {
    const int i = global_x();
    if (i >= n) return;
    double p = factor * (compression[i] + 1) * energy[i];
    if (fabs(p) < cut || volume[i] >= largest_volume) p = 0;
    out[i] = fmax(p, least);
}

Result pressure_f64() {
    const int n = 1 << 25;
    Buffer<double> compression(n, UnitF64{1}), energy(n, UnitF64{2}), volume(n, UnitF64{3}), out(n);
    const double us = time_launch(pressure, n, out, compression, energy, volume, 0.6, 0.05, 0.9, 0.01, n);
    return with_output(us, 32.0 * n, out);
}

struct Taps {
    float at[16];
};

__global__ void fir(OUT(float) out, IN(float) in, Taps taps, int n) {
    const int i = global_x();
    if (i >= n) return;
    float sum = 0;
    for (int j = 0; j < 16; ++j) sum += taps.at[j] * in[i + j];
    out[i] = sum;
}

Result fir_f32() {
    const int n = 1 << 26;
    Taps taps;
    for (int j = 0; j < 16; ++j) taps.at[j] = j % 5 == 0 ? 3 : -1;
    Buffer<float> in(n + 16, UnitF32{1}), out(n);
    return with_output(time_launch(fir, n, out, in, taps, n), 8.0 * n, out);
}

__global__ void ltimes(OUT(double) phi, IN(double) ell, IN(double) psi, int groups, int moments,
                       int directions) {
    const int m = global_x(), g = global_y(), z = blockIdx.z;
    if (m >= moments || g >= groups) return;
    double sum = 0;
    for (int d = 0; d < directions; ++d) {
        sum += ell[m * directions + d] * psi[(z * groups + g) * directions + d];
    }
    phi[(z * groups + g) * moments + m] = sum;
}

Result ltimes_f64() {
    const int zones = 8192, groups = 32, moments = 25, directions = 64;
    Buffer<double> ell(moments * directions, UnitF64{1}), psi(zones * groups * directions, UnitF64{2});
    Buffer<double> phi(zones * groups * moments);
    const double us =
        time_launch(ltimes, dim3(moments, groups, zones), phi, ell, psi, groups, moments, directions);
    return with_output(us, 8.0 * zones * groups * (moments + directions), phi);
}

// The first node of each zone of a square mesh with n zones to a side.
struct ZoneList {
    int n;
    __device__ int operator()(uint64_t i) const { return i / n * (n + 1) + i % n; }
};

__device__ inline double2 slopes(const double* f, int k, int row) {
    const double a = f[k], b = f[k + 1], c = f[k + row], d = f[k + row + 1];
    return {0.5 * (b + d - a - c), 0.5 * (c + d - a - b)};
}

__global__ void divergence_2d(OUT(double) out, IN(int) zones, IN(double) x, IN(double) y, IN(double) u,
                              IN(double) v, int row, int count) {
    const int i = global_x();
    if (i >= count) return;
    const int k = zones[i];
    const auto [xi, xj] = slopes(x, k, row);
    const auto [yi, yj] = slopes(y, k, row);
    const auto [ui, uj] = slopes(u, k, row);
    const auto [vi, vj] = slopes(v, k, row);
    out[i] = (ui * yj - uj * yi + vj * xi - vi * xj) / (xi * yj - xj * yi + 4);
}

Result divergence_2d_f64() {
    const int n = 4000, nodes = (n + 1) * (n + 1);
    Buffer<int> zones(n * n, ZoneList{n});
    Buffer<double> x(nodes, UnitF64{1}), y(nodes, UnitF64{2}), u(nodes, UnitF64{3}), v(nodes, UnitF64{4});
    Buffer<double> out(n * n);
    const double us = time_launch(divergence_2d, n * n, out, zones, x, y, u, v, n + 1, n * n);
    return with_output(us, 44.0 * n * n, out);
}

__device__ inline double triple(double3 a, double3 b, double3 c) {
    return a.x * (b.y * c.z - b.z * c.y) + a.y * (b.z * c.x - b.x * c.z) + a.z * (b.x * c.y - b.y * c.x);
}

__global__ void zone_volumes(OUT(double) out, IN(double) x, IN(double) y, IN(double) z, int n) {
    const int l = global_x(), j = global_y(), k = blockIdx.z;
    if (l >= n || j >= n) return;
    const auto corner = [&](int c) { return ((k + c / 4) * (n + 1) + j + c / 2 % 2) * (n + 1) + l + c % 2; };
    const auto edge = [&](int to, int from) {
        const int a = corner(to), b = corner(from);
        return double3{x[a] - x[b], y[a] - y[b], z[a] - z[b]};
    };
    const double3 diagonal = edge(7, 0);
    out[(k * n + j) * n + l] = (triple(diagonal, edge(1, 0), edge(3, 5)) + triple(diagonal, edge(4, 0), edge(5, 6)) +
                                triple(diagonal, edge(2, 0), edge(6, 3))) / 6;
}

Result zone_volumes_f64() {
    const int n = 255, nodes = (n + 1) * (n + 1) * (n + 1);
    Buffer<double> x(nodes, UnitF64{1}), y(nodes, UnitF64{2}), z(nodes, UnitF64{3}), out(n * n * n);
    return with_output(time_launch(zone_volumes, dim3(n, n, n), out, x, y, z, n), 32.0 * n * n * n, out);
}

__global__ void nodal_accumulation(OUT(double) mass, IN(int) zones, IN(double) volume, int row, int count) {
    const int i = global_x();
    if (i >= count) return;
    const int k = zones[i];
    const double share = 0.25 * volume[i];
    atomicAdd(&mass[k], share);
    atomicAdd(&mass[k + 1], share);
    atomicAdd(&mass[k + row], share);
    atomicAdd(&mass[k + row + 1], share);
}

Result nodal_accumulation_f64() {
    const int n = 4000, row = n + 1;
    Buffer<int> zones(n * n, ZoneList{n});
    Buffer<double> volume(n * n, UnitF64{1}), mass(row * row);
    const double us = time_on_device([&] {
        clear(mass);
        launch(nodal_accumulation, n * n, mass, zones, volume, row, n * n);
    });
    return with_output(us, 36.0 * n * n, mass);
}

__global__ void lattice_boltzmann(OUT(float) next, IN(float) old, float omega, int n) {
    const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const float weights[9] = {16, 4, 4, 4, 4, 1, 1, 1, 1};
    const int x = global_x(), y = global_y();
    if (x >= n || y >= n) return;
    float f[9], density = 0, u = 0, v = 0;
    for (int k = 0; k < 9; ++k) {
        f[k] = old[(k * n + (y + n - cy[k]) % n) * n + (x + n - cx[k]) % n];
        density += f[k];
        u += f[k] * cx[k];
        v += f[k] * cy[k];
    }
    u /= density;
    v /= density;
    for (int k = 0; k < 9; ++k) {
        const float along = 3 * (cx[k] * u + cy[k] * v);
        const float shape = 1 + along + 0.5f * along * along - 1.5f * (u * u + v * v);
        next[(k * n + y) * n + x] = f[k] + omega * (weights[k] / 36 * density * shape - f[k]);
    }
}

Result lattice_boltzmann_f32() {
    const int n = 2560;
    Buffer<float> old(9 * n * n, UnitF32{1}), next(9 * n * n);
    return with_output(time_launch(lattice_boltzmann, dim3(n, n), next, old, 1.2f, n), 72.0 * n * n, next);
}

__global__ void causal_convolution(OUT(float) out, IN(float) signal, IN(float) filter, int rows, int len) {
    const int t = global_x(), r = global_y();
    if (t >= len || r >= rows) return;
    float sum = 0;
    for (int j = 0; j <= t; ++j) sum += filter[j] * signal[r * len + t - j];
    out[r * len + t] = sum;
}

Result causal_convolution_f32() {
    const int rows = 8192, len = 512;
    Buffer<float> signal(rows * len, UnitF32{1}), filter(len, SignedF32{2}), out(rows * len);
    const double us = time_launch(causal_convolution, dim3(len, rows), out, signal, filter, rows, len);
    return with_output(us, 8.0 * rows * len, out);
}
