// The CPU device's kernels with work-groups in OpenCL C, for PoCL. It prints sikl-bench's lines.
//
//     cc -O2 groups.c -lOpenCL -lm -o groups && ./groups

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MATRIX = 384, TILE = 32, LEN = 1 << 22, GROUP = 256, WARMUPS = 5, SAMPLES = 25 };

#define TEXT(...) #__VA_ARGS__
static const char *source = TEXT(
    kernel void tiled(global const float *a, global const float *b, global float *c, int n) {
        local float a_tile[TILE][TILE], b_tile[TILE][TILE];
        size_t x = get_local_id(0), y = get_local_id(1);
        size_t col = get_global_id(0), row = get_global_id(1);
        float sum = 0;
        for (int k0 = 0; k0 < n; k0 += TILE) {
            a_tile[y][x] = a[row * n + k0 + x];
            b_tile[y][x] = b[(k0 + y) * n + col];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        c[row * n + col] = sum;
    }

    kernel void tree_sum(global const uint *input, global uint *out) {
        local uint sums[GROUP];
        size_t rank = get_local_id(0);
        sums[rank] = input[get_global_id(0)];
        for (size_t step = GROUP / 2; step > 0; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (rank < step) sums[rank] += sums[rank + step];
        }
        if (rank == 0) out[get_group_id(0)] = sums[0];
    }

    kernel void halo(global const uint *input, global uint *out) {
        local uint tile[GROUP + 2];
        size_t rank = get_local_id(0), i = get_global_id(0);
        tile[rank + 1] = input[i];
        if (rank == 0) {
            tile[0] = input[(i + LEN - 1) % LEN];
            tile[GROUP + 1] = input[(i + GROUP) % LEN];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = tile[rank] + tile[rank + 1] + tile[rank + 2];
    }
);

static cl_context context;
static cl_command_queue queue;
static cl_program program;

static void check(cl_int status, const char *step) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: OpenCL error %d\n", step, status);
        exit(1);
    }
}

static void start(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    char text[256];
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "find a CPU device");
    check(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof text, text, NULL), "describe it");
    fprintf(stderr, "%s\n", text);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "make a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "make a queue");
    program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "make a program");
    snprintf(text, sizeof text, "-DTILE=%d -DGROUP=%d -DLEN=%d", TILE, GROUP, LEN);
    check(clBuildProgram(program, 1, &device, text, NULL, NULL), "build the kernels");
}

static cl_kernel kernel_named(const char *name) {
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "find a kernel");
    return kernel;
}

static cl_mem pass(cl_kernel kernel, cl_uint index, void *data, size_t bytes) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, &status);
    check(status, "make a buffer");
    check(clSetKernelArg(kernel, index, sizeof buffer, &buffer), "pass a buffer");
    return buffer;
}

static void fetch(cl_mem buffer, void *data, size_t bytes) {
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL), "read");
}

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median time of a launch and a wait, after 300 ms of them and the warm-ups.
static double median_us(cl_kernel kernel, cl_uint dimensions, size_t extent, size_t local) {
    size_t extents[] = {extent, extent}, locals[] = {local, local};
    double samples[SAMPLES], settled = INFINITY;
    for (int k = -WARMUPS; k < SAMPLES; k += now_us() > settled) {
        double before = now_us();
        check(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, extents, locals, 0, NULL, NULL),
              "launch");
        check(clFinish(queue), "wait");
        if (k >= 0) samples[k] = now_us() - before;
        settled = fmin(settled, now_us() + 300e3);
    }
    qsort(samples, SAMPLES, sizeof *samples, ascending);
    return samples[SAMPLES / 2];
}

static int report(const char *name, double us, int ok) {
    printf("{\"case\":\"%s\",\"median_us\":%.1f,\"ok\":%s}\n", name, us, ok ? "true" : "false");
    return ok;
}

static int tiled(void) {
    static float a[MATRIX * MATRIX], b[MATRIX * MATRIX], c[MATRIX * MATRIX];
    for (int i = 0; i < MATRIX * MATRIX; i++) a[i] = rand() % 9 - 4, b[i] = rand() % 9 - 4;
    cl_kernel kernel = kernel_named("tiled");
    pass(kernel, 0, a, sizeof a);
    pass(kernel, 1, b, sizeof b);
    cl_mem product = pass(kernel, 2, c, sizeof c);
    check(clSetKernelArg(kernel, 3, sizeof(cl_int), &(cl_int){MATRIX}), "pass the size");
    double us = median_us(kernel, 2, MATRIX, TILE);
    fetch(product, c, sizeof c);
    int ok = 1;
    for (int i = 0; i < MATRIX * MATRIX; i++) {
        float sum = 0;
        for (int k = 0; k < MATRIX; k++) sum += a[i / MATRIX * MATRIX + k] * b[k * MATRIX + i % MATRIX];
        ok &= c[i] == sum;
    }
    return report("cpu_matmul_tiled_f32", us, ok);
}

static cl_uint input[LEN], out[LEN];

static double on_words(const char *name, size_t outputs) {
    cl_kernel kernel = kernel_named(name);
    pass(kernel, 0, input, sizeof input);
    cl_mem result = pass(kernel, 1, out, outputs * sizeof *out);
    double us = median_us(kernel, 1, LEN, GROUP);
    fetch(result, out, outputs * sizeof *out);
    return us;
}

static int tree_sum(void) {
    double us = on_words("tree_sum", LEN / GROUP);
    int ok = 1;
    for (int i = 0; i < LEN; i++) out[i / GROUP] -= input[i];
    for (int group = 0; group < LEN / GROUP; group++) ok &= out[group] == 0;
    return report("cpu_tree_sum_u32", us, ok);
}

static int halo(void) {
    double us = on_words("halo", LEN);
    int ok = 1;
    for (int i = 0; i < LEN; i++) {
        ok &= out[i] == input[(i + LEN - 1) % LEN] + input[i] + input[(i + 1) % LEN];
    }
    return report("cpu_halo_u32", us, ok);
}

int main(void) {
    start();
    for (int i = 0; i < LEN; i++) input[i] = rand();
    int ok = tiled();
    ok &= tree_sum();
    ok &= halo();
    return !ok;
}
