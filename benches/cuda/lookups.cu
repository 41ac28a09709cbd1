// Kernels whose indices and loop bounds are data.
#include "natural.cuh"

__global__ void cross_sections(OUT(double) out, IN(double) energies, IN(uint8_t) kinds, IN(double) grid,
                               IN(int) counts, IN(int) members, IN(double) table, int points,
                               int materials, int most, int n) {
    const int i = global_x();
    if (i >= n) return;
    const double energy = energies[i];
    const int material = kinds[i] % materials;
    int low = 0, high = points - 1;
    while (high - low > 1) {
        const int middle = low + (high - low) / 2;
        if (grid[middle] > energy) high = middle;
        else low = middle;
    }
    const double share = (energy - grid[low]) / (grid[high] - grid[low]);
    double sums[3] = {};
    for (int k = 0; k < counts[material]; ++k) {
        const int nuclide = members[material * most + k];
        for (int c = 0; c < 3; ++c) {
            const double below = table[(nuclide * points + low) * 3 + c];
            const double above = table[(nuclide * points + high) * 3 + c];
            sums[c] += below + share * (above - below);
        }
    }
    out[i] = sums[0] + sums[1] * sums[2];
}

struct EqualSteps {
    int points;
    __device__ double operator()(uint64_t k) const { return double(k) / (points - 1); }
};

struct NuclideCounts {
    __device__ int operator()(uint64_t m) const { return 4 + 2 * m; }
};

// Uniform over `count` whole numbers from `least`.
struct Choice {
    uint32_t seed;
    int least, count;
    __device__ int operator()(uint64_t i) const { return least + hash(i, seed) % count; }
};

Result cross_sections_f64() {
    const int n = 1 << 21, points = 10000, nuclides = 68, materials = 12, most = 32;
    Buffer<double> grid(points, EqualSteps{points}), energies(n, UnitF64{1});
    Buffer<int> counts(materials, NuclideCounts{}), members(materials * most, Choice{4, 0, nuclides});
    Buffer<uint8_t> kinds(n, RandomU8{2});
    Buffer<double> table(nuclides * points * 3, UnitF64{3}), out(n);
    const double us = time_launch(cross_sections, n, out, energies, kinds, grid, counts, members, table,
                                  points, materials, most, n);
    return with_output(us, 17.0 * n, out);
}

__global__ void neighbour_forces(OUT(float) out, IN(float) x, IN(float) y, IN(float) z, IN(int) counts,
                                 IN(int) lists, float cutoff, int n) {
    const int i = global_x();
    if (i >= n) return;
    float fx = 0, fy = 0, fz = 0;
    for (int k = 0; k < counts[i]; ++k) {
        const int j = lists[k * n + i];
        const float dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
        const float squared = dx * dx + dy * dy + dz * dz;
        if (squared < cutoff) {
            const float inverse = 1 / (squared + 1), sixth = inverse * inverse * inverse;
            const float size = 48 * sixth * (sixth - 0.5f) * inverse;
            fx += size * dx;
            fy += size * dy;
            fz += size * dz;
        }
    }
    out[i] = fx + fy + fz;
}

struct Neighbours {
    int n;
    __device__ int operator()(uint64_t i) const { return (i % n + 1 + hash(i, 5) % 256) % n; }
};

Result neighbour_forces_f32() {
    const int n = 1 << 21, most = 48;
    Buffer<float> x(n, UnitF32{1}), y(n, UnitF32{2}), z(n, UnitF32{3}), out(n);
    Buffer<int> counts(n, Choice{4, 32, 17}), lists(most * n, Neighbours{n});
    return with_output(time_launch(neighbour_forces, n, out, x, y, z, counts, lists, 0.8f, n), 180.0 * n, out);
}

__global__ void table_lookup(OUT(float) out, IN(float) x, IN(float) table, int steps, int n) {
    const int i = global_x();
    if (i >= n) return;
    const float place = x[i] * steps;
    const int k = int(place);
    out[i] = table[k] + (place - k) * (table[k + 1] - table[k]);
}

Result table_lookup_f32() {
    const int n = 1 << 26, steps = 1000;
    Buffer<float> x(n, UnitF32{1}), table(steps + 2, UnitF32{2}), out(n);
    return with_output(time_launch(table_lookup, n, out, x, table, steps, n), 8.0 * n, out);
}

__global__ void rotate_image(OUT(float) out, IN(float) image, float cos, float sin, int n) {
    const int i = global_y(), j = global_x();
    if (i >= n || j >= n) return;
    const float centre = n / 2, y = i - centre, x = j - centre, last = n - 1;
    const float v = centre + sin * x + cos * y, u = centre + cos * x - sin * y;
    float value = 0;
    if (u >= 0 && v >= 0 && u < last && v < last) {
        const int row = int(v), column = int(u);
        const float down = v - row, right = u - column;
        const auto along = [&](int r) {
            return (1 - right) * image[r * n + column] + right * image[r * n + column + 1];
        };
        value = (1 - down) * along(row) + down * along(row + 1);
    }
    out[i * n + j] = value;
}

Result rotate_image_f32() {
    const int n = 8192;
    Buffer<float> image(n * n, UnitF32{1}), out(n * n);
    return with_output(time_launch(rotate_image, dim3(n, n), out, image, 0.96875f, 0.25f, n), 8.0 * n * n, out);
}
