// Whole solvers, by the wall clock. Their temporaries are allocated once, outside the timed loop.
#include <memory>

#include "natural.cuh"

using Grid = Buffer<double>;

static void copy(const Grid& from, const Grid& to) {
    CHECK(cudaMemcpyAsync(to.data(), from.data(), from.bytes(), cudaMemcpyDeviceToDevice, stream()));
}

__global__ void jacobi(OUT(double) next, IN(double) u, IN(double) f, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = y * n + x;
    if (x < n - 1 && y < n - 1) next[i] = 0.2 * u[i] + 0.2 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + f[i]);
}

__global__ void subtract_product(OUT(double) r, IN(double) u, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = y * n + x;
    if (x < n - 1 && y < n - 1) r[i] -= 4 * u[i] - (u[i - 1] + u[i + 1] + u[i - n] + u[i + n]);
}

__global__ void restrict_to(OUT(double) coarse, IN(double) r, int m, int n) {
    const int x = global_x() + 1, y = global_y() + 1, i = 2 * y * n + 2 * x;
    if (x >= m - 1 || y >= m - 1) return;
    const auto along = [&](int at) { return 0.5 * r[at - 1] + r[at] + 0.5 * r[at + 1]; };
    coarse[y * m + x] = 0.5 * along(i - n) + along(i) + 0.5 * along(i + n);
}

__global__ void correct(OUT(double) u, IN(double) error, int m, int n) {
    const int x = global_x() + 1, y = global_y() + 1;
    if (x >= n - 1 || y >= n - 1) return;
    const auto along = [&](int row) { return error[row * m + x / 2] + error[row * m + (x + 1) / 2]; };
    u[y * n + x] += 0.25 * (along(y / 2) + along((y + 1) / 2));
}

struct Level {
    int n;
    Grid u, f, next, r;
    std::unique_ptr<Level> coarser;

    explicit Level(int n) : n(n), u(n * n), f(n * n), next(n * n), r(n * n) {
        clear(f);
        clear(next);
        if (n > 5) coarser = std::make_unique<Level>(n / 2 + 1);
    }

    dim3 interior() const { return dim3(n - 2, n - 2); }

    void smooth() {
        launch(jacobi, interior(), next, u, f, n);
        launch(jacobi, interior(), u, next, f, n);
    }

    void v_cycle() {
        smooth();
        if (!coarser) return;
        copy(f, r);
        launch(subtract_product, interior(), r, u, n);
        launch(restrict_to, coarser->interior(), coarser->f, r, coarser->n, n);
        clear(coarser->u);
        coarser->v_cycle();
        launch(correct, interior(), u, coarser->u, coarser->n, n);
        smooth();
    }
};

Result multigrid_f64() {
    Level finest(4097);
    copy(Grid(finest.f.size(), UnitF64{1}), finest.f);
    const double us = time_on_host(kSamples, [&] {
        clear(finest.u);
        for (int cycle = 0; cycle < 2; ++cycle) finest.v_cycle();
    });
    return with_output(us, 0, finest.u);
}

__global__ void add_products(OUT(double) total, IN(double) a, IN(double) b, int size) {
    double sum = 0;
    for (int i = global_x(); i < size; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
    sum = block_reduce(sum, 0.0, Plus{});
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void shifted_laplacian(OUT(double) product, IN(double) p, int n) {
    const int column = global_x(), row = global_y(), i = row * n + column;
    if (column >= n || row >= n) return;
    double value = 4.1 * p[i];
    if (row > 0) value -= p[i - n];
    if (row + 1 < n) value -= p[i + n];
    if (column > 0) value -= p[i - 1];
    if (column + 1 < n) value -= p[i + 1];
    product[i] = value;
}

__global__ void advance(OUT(double) x, OUT(double) r, IN(double) p, IN(double) product, double alpha, int size) {
    const int i = global_x();
    if (i >= size) return;
    x[i] += alpha * p[i];
    r[i] -= alpha * product[i];
}

__global__ void turn(OUT(double) p, IN(double) r, double beta, int size) {
    const int i = global_x();
    if (i < size) p[i] = r[i] + beta * p[i];
}

Result conjugate_gradients_f64() {
    const int n = 2048, size = n * n, resident = resident_blocks() * kBlock;
    Grid b(size, UnitF64{1}), x(size), r(size), p(size), product(size), total(1);
    const auto dot = [&](const Grid& left, const Grid& right) {
        double value;
        clear(total);
        launch(add_products, resident, total, left, right, size);
        copy_and_wait(&value, total.data(), sizeof value, cudaMemcpyDeviceToHost);
        return value;
    };
    const double us = time_on_host(kSamples, [&] {
        clear(x);
        copy(b, r);
        copy(r, p);
        double norm = dot(r, r);
        for (int step = 0; step < 20; ++step) {
            launch(shifted_laplacian, dim3(n, n), product, p, n);
            launch(advance, size, x, r, p, product, norm / dot(p, product), size);
            const double last = norm;
            norm = dot(r, r);
            launch(turn, size, p, r, norm / last, size);
        }
    });
    return with_output(us, 0, x);
}
