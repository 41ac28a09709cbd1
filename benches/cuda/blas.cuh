// A cuBLAS handle on the one stream.
#pragma once

#include <cublas_v2.h>

#include "device.cuh"

// Lets CHECK take cuBLAS calls too.
inline void check_status(cublasStatus_t status, const char* file, int line) {
    if (status != CUBLAS_STATUS_SUCCESS) fail(file, line, cublasGetStatusString(status));
}

// The default math mode keeps fp32 products in fp32: TF32 is opt-in.
struct Blas {
    cublasHandle_t handle;
    Blas() {
        CHECK(cublasCreate(&handle));
        CHECK(cublasSetStream(handle, stream()));
        CHECK(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
    }
    Blas(const Blas&) = delete;
    ~Blas() { check_release(cublasDestroy(handle)); }
};
