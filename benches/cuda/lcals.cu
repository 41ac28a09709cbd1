// Loops of the Livermore suite, as RAJAPerf's LCALS group defines them.
#include "natural.cuh"

constexpr int kLength = 1 << 25;

__global__ void hydro_1d(OUT(double) x, IN(double) y, IN(double) z, double c, double r, double t, int n) {
    const int k = global_x();
    if (k < n) x[k] = c + y[k] * (r * z[k + 10] + t * z[k + 11]);
}

Result hydro_1d_f64() {
    const int n = kLength;
    Buffer<double> y(n, UnitF64{1}), z(n + 12, UnitF64{2}), x(n);
    return with_output(time_launch(hydro_1d, n, x, y, z, 0.5, 0.25, 0.125, n), 24.0 * n, x);
}

__global__ void equation_of_state(OUT(double) x, IN(double) y, IN(double) z, IN(double) u, double c,
                                  double r, double t, int n) {
    const int k = global_x();
    if (k >= n) return;
    x[k] = u[k] + r * (z[k] + r * y[k]) +
           t * (u[k + 3] + r * (u[k + 2] + r * u[k + 1]) + t * (u[k + 6] + c * (u[k + 5] + c * u[k + 4])));
}

Result equation_of_state_f64() {
    const int n = kLength;
    Buffer<double> y(n, UnitF64{1}), z(n, UnitF64{2}), u(n + 7, UnitF64{3}), x(n);
    return with_output(time_launch(equation_of_state, n, x, y, z, u, 0.5, 0.25, 0.125, n), 32.0 * n, x);
}

__global__ void planckian(OUT(double) y, OUT(double) w, IN(double) x, IN(double) u, IN(double) v, int n) {
    const int k = global_x();
    if (k >= n) return;
    y[k] = (u[k] + 1) / (v[k] + 1);
    w[k] = x[k] / (exp(y[k]) - 1);
}

Result planckian_f64() {
    const int n = kLength;
    Buffer<double> x(n, UnitF64{1}), u(n, UnitF64{2}), v(n, UnitF64{3}), y(n), w(n);
    return with_output(time_launch(planckian, n, y, w, x, u, v, n), 40.0 * n, w);
}

struct Predictors {
    double weights[7], c;
};

__global__ void integrate_predictors(OUT(double) out, IN(double) p, Predictors by, int n) {
    const int k = global_x();
    if (k >= n) return;
    double later = 0;
    for (int j = 0; j < 7; ++j) later += by.weights[j] * p[(6 + j) * n + k];
    out[k] = later + by.c * (p[4 * n + k] + p[5 * n + k]) + p[2 * n + k];
}

Result integrate_predictors_f64() {
    const int n = kLength / 4;
    Buffer<double> p(13 * n, UnitF64{1}), out(n);
    const Predictors by{{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7}, 0.8};
    return with_output(time_launch(integrate_predictors, n, out, p, by, n), 88.0 * n, out);
}

__global__ void hydro_2d(OUT(double) a, OUT(double) b, IN(double) p, IN(double) s, IN(double) r,
                         IN(double) m, int n) {
    const int j = global_x() + 1, k = global_y() + 1, i = k * n + j;
    if (j >= n - 1 || k >= n - 1) return;
    a[i] = (p[i + n - 1] + s[i + n - 1] - p[i - 1] - s[i - 1]) * (r[i] + r[i - 1]) /
           (m[i - 1] + m[i + n - 1] + 1);
    b[i] = (p[i - 1] + s[i - 1] - p[i] - s[i]) * (r[i] + r[i - n]) / (m[i] + m[i - 1] + 1);
}

Result hydro_2d_f64() {
    const int n = 4000, size = n * n;
    Buffer<double> p(size, UnitF64{1}), s(size, UnitF64{2}), r(size, UnitF64{3}), m(size, UnitF64{4});
    Buffer<double> a(size), b(size);
    clear(b);
    return with_output(time_launch(hydro_2d, dim3(n - 2, n - 2), a, b, p, s, r, m, n), 48.0 * size, b);
}
