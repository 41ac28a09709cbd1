// Deposits by plain atomics. The weights are small whole numbers, so every order gives the same grid.
#include "natural.cuh"

constexpr int kItems = 1 << 25;

// Each item's cell among len: the next after each run of items, or with 0 any.
struct Places {
    uint64_t len, run;
    __host__ __device__ uint32_t operator()(uint64_t i) const { return (run ? i / run : hash(i, 1)) % len; }
};

template <class T>
struct Weights {
    __host__ __device__ T operator()(uint64_t i) const { return RandomU8{2}(i); }
};

template <class T>
__global__ void deposit_sum(OUT(T) grid, IN(uint32_t) cells, IN(T) weights, int n) {
    const int i = global_x();
    if (i < n) atomicAdd(&grid[cells[i]], weights[i]);
}

__global__ void deposit_max(OUT(uint32_t) grid, IN(uint32_t) cells, IN(uint32_t) weights, int n) {
    const int i = global_x();
    if (i < n) atomicMax(&grid[cells[i]], weights[i]);
}

template <class T, class Kernel, class Combine>
static Result deposit_case(Kernel kernel, Places places, Combine combine) {
    const Weights<T> weight_at{};
    Buffer<uint32_t> cells(kItems, places);
    Buffer<T> weights(kItems, weight_at), grid(places.len);
    const double us = time_on_device([&] {
        clear(grid);
        launch(kernel, kItems, grid, cells, weights, kItems);
    });
    std::vector<T> want(places.len);
    for (int i = 0; i < kItems; ++i) want[places(i)] = combine(want[places(i)], weight_at(i));
    const double bytes = (4.0 + sizeof(T)) * kItems + grid.bytes();
    return {us, bytes, 0, all_equal(grid, [&](size_t cell) { return want[cell]; })};
}

template <class T>
static Result sum_case(Places places) {
    return deposit_case<T>(deposit_sum<T>, places, [](T a, T b) { return a + b; });
}

static Result max_case(Places places) {
    return deposit_case<uint32_t>(deposit_max, places, [](uint32_t a, uint32_t b) { return std::max(a, b); });
}

Result scatter_random_f32() { return sum_case<float>({1 << 24, 0}); }
Result scatter_cached_f32() { return sum_case<float>({1 << 20, 0}); }
Result scatter_distinct_f32() { return sum_case<float>({kItems, 1}); }
Result scatter_sorted_f64() { return sum_case<double>({1 << 19, 100}); }
Result scatter_hot_f64() { return sum_case<double>({16, 0}); }
Result scatter_max_random_u32() { return max_case({1 << 24, 0}); }
Result scatter_max_hot_u32() { return max_case({16, 0}); }
