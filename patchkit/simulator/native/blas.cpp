// hipBLAS's matrix products and triangular solver, computed plainly on the CPU. Matrices are stored by columns.
//
// hipBLAS's header is not included: its types for the same functions changed in ROCm 7, and both are served here.

#include <algorithm>
#include <atomic>

#include "runtime.h"

namespace {

constexpr int BLAS_SUCCESS = 0, BLAS_INVALID_VALUE = 3, BLAS_NOT_SUPPORTED = 7;
constexpr int NOT_TRANSPOSED = 111, UPPER = 121, NOT_UNIT = 131, ON_THE_RIGHT = 142;
// hipBLAS's own type codes, which ROCm 7 dropped for hipDataType and hipblasComputeType_t.
constexpr int OLD_16F = 150, OLD_32F = 151, OLD_16B = 168;
constexpr int COMPUTE_16F = 0, COMPUTE_32F = 2, COMPUTE_32F_FAST_16F = 4;

struct Blas {
    hipStream_t stream = nullptr;
};

// Calls `use` with a pointer of the element type that `type` stands for.
template <class Use> void with_type(int type, const void *data, Use use) {
    void *elements = const_cast<void *>(data);
    if (type == HIP_R_32F || type == OLD_32F) return use(static_cast<float *>(elements));
    if (type == HIP_R_16F || type == OLD_16F) return use(static_cast<half *>(elements));
    if (type == HIP_R_16BF || type == OLD_16B) return use(static_cast<bfloat *>(elements));
    sim_lack(format("the hipBLAS data type %d", type).c_str());
}

float scalar(const void *value, int compute_type) {
    if (compute_type == COMPUTE_16F || compute_type == OLD_16F) return *static_cast<const half *>(value);
    if (compute_type != COMPUTE_32F && compute_type != OLD_32F) {
        sim_lack(format("the hipBLAS compute type %d", compute_type).c_str());
    }
    return *static_cast<const float *>(value);
}

template <class Number> void check_matrix(const Number *elements, long rows, long columns, long leading) {
    if (rows && columns) check_range("hipBLAS", elements, (leading * (columns - 1) + rows) * sizeof *elements);
}

// A batch of matrices: a list of pointers, or one pointer and a stride.
struct Matrices {
    const void *data;
    int type, leading;
    long stride = 0;
    bool is_list = false;

    // Calls `use` with the first element of matrix `index`, which is stored with this many rows and columns.
    template <class Use> void with_matrix(int index, long rows, long columns, Use use) const {
        with_type(type, is_list ? static_cast<const void *const *>(data)[index] : data, [&](auto *elements) {
            elements += index * stride;
            check_matrix(elements, rows, columns, leading);
            use(elements);
        });
    }

    // `count` vectors of `depth` numbers each, in single precision. They are the matrix's columns, or else its rows.
    std::vector<float> vectors(int index, long count, long depth, bool are_columns) const {
        std::vector<float> packed(count * depth);
        long between = are_columns ? leading : 1, within = are_columns ? 1 : leading;
        with_matrix(index, are_columns ? depth : count, are_columns ? count : depth, [&](auto *elements) {
            for (long vector = 0; vector < count; vector++) {
                for (long k = 0; k < depth; k++) packed[vector * depth + k] = elements[vector * between + k * within];
            }
        });
        return packed;
    }
};

struct Shape {
    int a_operation, b_operation, m, n, k;
};

float dot(const float *a, const float *b, long depth) {
#pragma clang fp reassociate(on)
    float sum = 0;
    for (long k = 0; k < depth; k++) sum += a[k] * b[k];
    return sum;
}

void multiply_one(const Shape &shape, int index, float alpha, Matrices a, Matrices b, float beta, Matrices c) {
    std::vector<float> rows = a.vectors(index, shape.m, shape.k, shape.a_operation != NOT_TRANSPOSED);
    std::vector<float> columns = b.vectors(index, shape.n, shape.k, shape.b_operation == NOT_TRANSPOSED);
    c.with_matrix(index, shape.m, shape.n, [&](auto *results) {
        std::atomic<long> taken{0};
        on_workers(shape.m, [&](int) {
            for (long row; (row = taken++) < shape.m;) {
                for (long column = 0; column < shape.n; column++) {
                    auto &result = results[column * c.leading + row];
                    float product =
                        alpha * dot(rows.data() + row * shape.k, columns.data() + column * shape.k, shape.k);
                    result = beta == 0 ? product : product + beta * result;  // with a zero, C may hold anything
                }
            }
        });
    });
}

int gemm(Blas *blas, Shape shape, const void *alpha, Matrices a, Matrices b, const void *beta, Matrices c, int count,
         int compute_type) {
    int a_rows = shape.a_operation == NOT_TRANSPOSED ? shape.m : shape.k;
    int b_rows = shape.b_operation == NOT_TRANSPOSED ? shape.k : shape.n;
    if (std::min({shape.m, shape.n, shape.k, count}) < 0) return BLAS_INVALID_VALUE;
    if (a.leading < a_rows || b.leading < b_rows || c.leading < shape.m) return BLAS_INVALID_VALUE;
    if (a.type != b.type || compute_type == COMPUTE_32F_FAST_16F) {
        tell({"refusal", a.type != b.type ? "hipBLAS is given factors of two types" : "hipBLAS has no 32F_FAST_16F"});
        return BLAS_NOT_SUPPORTED;
    }
    auto work = [=, alpha = scalar(alpha, compute_type), beta = scalar(beta, compute_type)] {
        for (int index = 0; index < count && !is_rehearsal(); index++) multiply_one(shape, index, alpha, a, b, beta, c);
    };
    return enqueue(blas->stream, work) == hipSuccess ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

// X A = alpha B, for an upper triangle A. X takes the place of B.
void solve_one(int m, int n, float alpha, const float *a, int lda, float *b, int ldb) {
    check_matrix(a, n, n, lda);
    check_matrix(b, m, n, ldb);
    for (long column = 0; column < n; column++) {
        for (long row = 0; row < m; row++) {
            float rest = alpha * b[column * ldb + row];
            for (long k = 0; k < column; k++) rest -= b[k * ldb + row] * a[column * lda + k];
            b[column * ldb + row] = rest / a[column * lda + column];
        }
    }
}

}  // namespace

EXPORT void rocblas_initialize() {}
EXPORT int hipblasSetMathMode(void *, int) { return BLAS_SUCCESS; }
EXPORT int hipblasSetWorkspace(void *, void *, size_t) { return BLAS_SUCCESS; }

EXPORT int hipblasCreate(void **blas) {
    *blas = new Blas;
    return BLAS_SUCCESS;
}

EXPORT int hipblasDestroy(Blas *blas) {
    delete blas;
    return BLAS_SUCCESS;
}

EXPORT int hipblasSetStream(Blas *blas, hipStream_t stream) {
    blas->stream = stream;
    return BLAS_SUCCESS;
}

EXPORT int hipblasGemmStridedBatchedEx(Blas *blas, int a_operation, int b_operation, int m, int n, int k,
                                       const void *alpha, const void *a, int a_type, int lda, long a_stride,
                                       const void *b, int b_type, int ldb, long b_stride, const void *beta, void *c,
                                       int c_type, int ldc, long c_stride, int count, int compute_type) {
    return gemm(blas, {a_operation, b_operation, m, n, k}, alpha, {a, a_type, lda, a_stride},
                {b, b_type, ldb, b_stride}, beta, {c, c_type, ldc, c_stride}, count, compute_type);
}

EXPORT int hipblasGemmBatchedEx(Blas *blas, int a_operation, int b_operation, int m, int n, int k, const void *alpha,
                                const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                                const void *beta, void *c, int c_type, int ldc, int count, int compute_type) {
    return gemm(blas, {a_operation, b_operation, m, n, k}, alpha, {a, a_type, lda, 0, true}, {b, b_type, ldb, 0, true},
                beta, {c, c_type, ldc, 0, true}, count, compute_type);
}

EXPORT int hipblasGemmEx(Blas *blas, int a_operation, int b_operation, int m, int n, int k, const void *alpha,
                         const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta,
                         void *c, int c_type, int ldc, int compute_type) {
    return gemm(blas, {a_operation, b_operation, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
                {c, c_type, ldc}, 1, compute_type);
}

// ROCm 6's names for these three with the newer types.
ALIAS(hipblasGemmEx_v2, hipblasGemmEx);
ALIAS(hipblasGemmBatchedEx_v2, hipblasGemmBatchedEx);
ALIAS(hipblasGemmStridedBatchedEx_v2, hipblasGemmStridedBatchedEx);

EXPORT int hipblasSgemm(Blas *blas, int a_operation, int b_operation, int m, int n, int k, const float *alpha,
                        const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc) {
    return hipblasGemmEx(blas, a_operation, b_operation, m, n, k, alpha, a, HIP_R_32F, lda, b, HIP_R_32F, ldb, beta, c,
                         HIP_R_32F, ldc, COMPUTE_32F);
}

EXPORT int hipblasSgemmBatched(Blas *blas, int a_operation, int b_operation, int m, int n, int k, const float *alpha,
                               const void *a, int lda, const void *b, int ldb, const float *beta, void *c, int ldc,
                               int count) {
    return hipblasGemmBatchedEx(blas, a_operation, b_operation, m, n, k, alpha, a, HIP_R_32F, lda, b, HIP_R_32F, ldb,
                                beta, c, HIP_R_32F, ldc, count, COMPUTE_32F);
}

EXPORT int hipblasSgemmStridedBatched(Blas *blas, int a_operation, int b_operation, int m, int n, int k,
                                      const float *alpha, const float *a, int lda, long a_stride, const float *b,
                                      int ldb, long b_stride, const float *beta, float *c, int ldc, long c_stride,
                                      int count) {
    return hipblasGemmStridedBatchedEx(blas, a_operation, b_operation, m, n, k, alpha, a, HIP_R_32F, lda, a_stride, b,
                                       HIP_R_32F, ldb, b_stride, beta, c, HIP_R_32F, ldc, c_stride, count, COMPUTE_32F);
}

EXPORT int hipblasStrsmBatched(Blas *blas, int side, int triangle, int operation, int diagonal, int m, int n,
                               const float *alpha, const float *const *a, int lda, float *const *b, int ldb,
                               int count) {
    if (side != ON_THE_RIGHT || triangle != UPPER || operation != NOT_TRANSPOSED || diagonal != NOT_UNIT) {
        sim_lack("this form of hipblasStrsmBatched");
    }
    if (std::min({m, n, count}) < 0 || lda < n || ldb < m) return BLAS_INVALID_VALUE;
    auto work = [=, alpha = *alpha] {
        if (is_rehearsal() || !m || !n) return;
        for (int index = 0; index < count; index++) solve_one(m, n, alpha, a[index], lda, b[index], ldb);
    };
    return enqueue(blas->stream, work) == hipSuccess ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}
