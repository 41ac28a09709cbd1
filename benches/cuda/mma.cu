// A bf16 product in the design that Sikl's tiles have on sm_80: cp.async, ldmatrix and mma.sync.
#include "products.cuh"

namespace {

// A block's tile. Each of its eight warps has two runs of 16 rows, half a tile apart, by all columns.
constexpr int kRows = 256, kColumns = 128, kDepth = 64;
constexpr int kStages = 4;

// Shared memory has lines of 128 bytes, whose 16-byte pieces are swizzled by the line's number.
// A stage has A's tile, and then B's as two panels of 64 columns.
constexpr int kLine = 128, kABytes = kRows * kLine, kPanelBytes = kDepth * kLine;
constexpr int kStageBytes = kABytes + 2 * kPanelBytes, kSharedBytes = kStages * kStageBytes;

// Row-major, and each row starts at a multiple of 16 bytes.
struct Matrix {
    bf16* data;
    int pitch;
};

#if __CUDA_ARCH__ >= 800

constexpr int kSteps = kDepth / 16, kBandRows = 16;

__device__ uint32_t swizzled(int line, int piece) { return line * kLine + (piece ^ line % 8) * 16; }

// The bytes of a piece that are within a row, which has `left` elements from the piece's start on.
__device__ int bytes_within(int left) { return 2 * min(max(left, 0), 8); }

// Fills 16 bytes with `bytes` from `from`, and then with zeros.
__device__ void copy_piece(uint32_t to, const bf16* from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
}

template <int Left>
__device__ void wait_for_all_but() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Left) : "memory");
    __syncthreads();
}

// A thread's share of the copies: eight pieces of each of A's tiles, and four of B's.
struct Fetcher {
    static constexpr int kParts = 3;
    const bf16 *a, *b;
    ptrdiff_t a_pitch, b_pitch;
    uint32_t a_to, b_to;
    int a_rows_left, a_columns_left, b_rows_left, b_bytes;

    __device__ Fetcher(Matrix left, Matrix right, int m, int n, int k, int row, int column) {
        const int a_line = threadIdx.x / 8, a_piece = threadIdx.x % 8;
        const int b_line = threadIdx.x / 16, b_piece = threadIdx.x % 16;
        a_pitch = left.pitch, b_pitch = right.pitch;
        a = left.data + (row + a_line) * a_pitch + 8 * a_piece;
        b = right.data + b_line * b_pitch + column + 8 * b_piece;
        a_to = swizzled(a_line, a_piece);
        b_to = kABytes + b_piece / 8 * kPanelBytes + swizzled(b_line, b_piece % 8);
        a_rows_left = m - row - a_line, a_columns_left = k - 8 * a_piece;
        b_rows_left = k - b_line, b_bytes = bytes_within(n - column - 8 * b_piece);
    }

    // Starts four copies. The last part ends the batch and moves on. Beyond the last tile come zeros.
    __device__ void start(int part, uint32_t stage) {
#pragma unroll
        for (int pass = 0; pass < 4; ++pass) {
            if (part < kParts - 1) {
                const int line = 32 * (4 * part + pass);
                const int bytes = line < a_rows_left ? bytes_within(a_columns_left) : 0;
                copy_piece(stage + a_to + line * kLine, a, bytes);
                a += line + 32 < kRows ? 32 * a_pitch : kDepth - line * a_pitch;
            } else {
                const int line = 16 * pass;
                copy_piece(stage + b_to + line * kLine, b, line < b_rows_left ? b_bytes : 0);
                b += 16 * b_pitch;
            }
        }
        if (part == kParts - 1) {
            asm volatile("cp.async.commit_group;");
            a_columns_left -= kDepth, b_rows_left -= kDepth;
        }
    }
};

using Sums = float[2][kColumns / 8][4];

// A warp's factors for 16 values of k.
struct Fragments {
    uint32_t a[2][4], b[kColumns / 16][4];

    __device__ void load(uint32_t stage, int step) {
        // In a swizzled line, two pieces further is the same as flipping bits of the address.
        const uint32_t in_b = swizzled(threadIdx.x % 16, threadIdx.x / 16 % 2);
        const uint32_t in_a = in_b + threadIdx.x / 32 * 16 * kLine;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const uint32_t from = ((stage + in_a) ^ 32 * step) + kRows / 2 * i * kLine;
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a[i][0]), "=r"(a[i][1]), "=r"(a[i][2]), "=r"(a[i][3])
                         : "r"(from));
        }
#pragma unroll
        for (int j = 0; j < kColumns / 16; ++j) {
            const uint32_t lines = kABytes + j / 4 * kPanelBytes + 16 * step * kLine;
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(b[j][0]), "=r"(b[j][1]), "=r"(b[j][2]), "=r"(b[j][3])
                         : "r"(((stage + in_b) ^ j % 4 * 32) + lines));
        }
    }

    __device__ void add_product(Sums& sums) const {
#pragma unroll
        for (int j = 0; j < kColumns / 8; ++j) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                float(&d)[4] = sums[i][j];
                asm volatile(
                    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                    "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(a[i][0]), "r"(a[i][1]), "r"(a[i][2]), "r"(a[i][3]), "r"(b[j / 2][j % 2 * 2]),
                      "r"(b[j / 2][j % 2 * 2 + 1]));
            }
        }
    }
};

// Of two lanes that differ by `mask`, the lower trades its `high` for the upper's `low`.
__device__ void trade(int mask, uint32_t& low, uint32_t& high) {
    const bool is_upper = threadIdx.x & mask;
    const uint32_t got = __shfl_xor_sync(0xFFFFFFFFu, is_upper ? low : high, mask);
    low = is_upper ? got : low;
    high = is_upper ? high : got;
}

// A lane has two neighbours of every eight columns. The four lanes of a row trade them for runs of eight.
template <bool HasAllColumns>
__device__ void store(const Sums& sums, Matrix c, int m, int n, int first_row, int first_column) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
        const int row = first_row + r / 2 * (kRows / 2) + 16 * warp + r % 2 * 8 + lane / 4;
#pragma unroll
        for (int run = 0; run < kColumns / 32; ++run) {
            uint32_t words[4];
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                const float* pair = &sums[r / 2][4 * run + j][r % 2 * 2];
                asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(words[j]) : "f"(pair[1]), "f"(pair[0]));
            }
            trade(1, words[0], words[1]);
            trade(1, words[2], words[3]);
            trade(2, words[0], words[2]);
            trade(2, words[1], words[3]);

            const int column = first_column + 32 * run + lane % 4 * 8;
            bf16* to = c.data + size_t(row) * c.pitch + column;
            if (row >= m) continue;
            if (HasAllColumns) {
                *reinterpret_cast<uint4*>(to) = make_uint4(words[0], words[1], words[2], words[3]);
            } else {
#pragma unroll
                for (int j = 0; j < 8; ++j) {
                    if (column + j < n) to[j] = __ushort_as_bfloat16(words[j / 2] >> j % 2 * 16);
                }
            }
        }
    }
}

#endif

__global__ __launch_bounds__(kBlock, 1) void multiply(Matrix c, Matrix a, Matrix b, int m, int n, int k) {
#if __CUDA_ARCH__ >= 800
    extern __shared__ __align__(1024) uint8_t memory[];
    const uint32_t first_stage = __cvta_generic_to_shared(memory);

    // Blocks go down each column of a band of rows, so those that run at once share factors.
    const int tile_rows = (m + kRows - 1) / kRows, band_tiles = kBandRows * ((n + kColumns - 1) / kColumns);
    const int band_start = blockIdx.x / band_tiles * kBandRows, within = blockIdx.x % band_tiles;
    const int band_rows = min(tile_rows - band_start, kBandRows);
    const int row = (band_start + within % band_rows) * kRows, column = within / band_rows * kColumns;

    Fetcher fetcher(a, b, m, n, k, row, column);
#pragma unroll
    for (int turn = 0; turn < (kStages - 1) * Fetcher::kParts; ++turn) {
        fetcher.start(turn % Fetcher::kParts, first_stage + turn / Fetcher::kParts * kStageBytes);
    }
    wait_for_all_but<kStages - 2>();

    // Each step loads the next one's fragments and starts some copies, which its products then hide.
    static_assert(Fetcher::kParts == kSteps - 1);
    const uint32_t last_stage = first_stage + (kStages - 1) * kStageBytes;
    uint32_t reading = first_stage, filling = last_stage;
    Sums sums = {};
    Fragments fragments[2];
    fragments[0].load(reading, 0);
#pragma unroll 1
    for (int left = k; left > 0; left -= kDepth) {
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            if (step == kSteps - 1) {
                wait_for_all_but<kStages - 2>();
                filling = reading;
                reading = reading == last_stage ? first_stage : reading + kStageBytes;
            }
            fragments[(step + 1) % 2].load(reading, (step + 1) % kSteps);
            if (step < Fetcher::kParts) fetcher.start(step, filling);
            fragments[step % 2].add_product(sums);
        }
    }

    if (column + kColumns <= n) {
        store<true>(sums, c, m, n, row, column);
    } else {
        store<false>(sums, c, m, n, row, column);
    }
    asm volatile("cp.async.wait_all;");
#endif
}

}  // namespace

Result user_kernel_sm80_bf16() {
    const int n = 4096;
    const Product<bf16> p(cubes(n));
    CHECK(cudaFuncSetAttribute(multiply, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    const double us = time_on_device([&] {
        multiply<<<blocks_for(n, kRows) * blocks_for(n, kColumns), kBlock, kSharedBytes, stream()>>>(
            {p.c.data(), n}, {p.a.data(), n}, {p.b.data(), n}, n, n, n);
    });
    return p.result(us, [&](size_t i) { return p.sum(i, 0); });
}
