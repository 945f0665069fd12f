// Matrix products: dense, with experts, and fused with what follows them.

#include <string.h>

#include "cases.h"

// Around each threshold at which ggml takes another kernel, or another tile.
static const int BATCHES[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 32, 33, 48, 64, 65, 96, 129, 257, 520};
static const int SOME_BATCHES[] = {1, 3, 8, 9, 33};

static void add_dense(ggml_type type, ggml_type type_b, int batch, int rows, int depth, Shape channels, Layout layout,
                      const char *values = "usual") {
    CASE("MUL_MAT", type, type_b, batch, rows, depth, channels, layout, values) {
        float range = values[0] == 'l' ? 200 : 1;
        // The channels are those of the weights, and then how many of the other factor share each.
        Tensor weights = b.input(type, {depth, rows, channels[0], channels[1]}, layout);
        Shape shape = {depth, batch, channels[0] * channels[2], channels[1] * channels[3]};
        return OP(mul_mat)(weights, b.input(type_b, shape, layout, between(-range, range)));
    };
}

static void add_dense_cases(ggml_type type) {
    bool is_quantized = ggml_is_quantized(type);
    for (int batch : BATCHES) {
        add_dense(type, GGML_TYPE_F32, batch, 128, 256, 1, Layout::plain);
        add_dense(type, GGML_TYPE_F32, batch, 19, 2304, 1, Layout::plain);
        add_dense(type, GGML_TYPE_F32, batch, 64, 96, 1, Layout::plain);
    }
    // ggml cannot clear the padding after such a view, and so decodes it for BLAS.
    add_dense(type, GGML_TYPE_F32, 9, 32, 256, 1, Layout::reshaped, "scratch");
    add_dense(type, GGML_TYPE_F32, 70000, 32, 256, 2, Layout::view);
    for (int batch : SOME_BATCHES) {
        add_dense(type, GGML_TYPE_F32, batch, 32, 512, 1, Layout::plain, "large");
        // Weights that are kept in the host's memory come to the card so, and these rows end within a tile.
        add_dense(type, GGML_TYPE_F32, batch, 64, 96, 1, Layout::plain, "scratch");
        add_dense(type, GGML_TYPE_F32, batch, 4096, 4096, 1, Layout::plain);
        add_dense(type, GGML_TYPE_F32, batch, 151936, 1024, 1, Layout::plain);
        // More channels than a block has threads.
        add_dense(type, GGML_TYPE_F32, batch, 2, 256, {8, 40, 4}, Layout::permuted);
        for (Shape channels : {Shape(1), Shape(3), Shape(1, 2), Shape(2, 1, 2), Shape(2, 2, 1, 2)}) {
            for (Layout layout : {Layout::plain, Layout::view, Layout::permuted}) {
                add_dense(type, GGML_TYPE_F32, batch, 32, 256, channels, layout);
                if (!is_quantized) add_dense(type, GGML_TYPE_F16, batch, 32, 256, channels, layout);
            }
            if (is_quantized) continue;
            add_dense(type, GGML_TYPE_F32, batch, 32, 256, channels, Layout::odd);
            add_dense(type, GGML_TYPE_F32, batch, 17, 67, channels, Layout::plain);
        }
    }
}

Tensor chosen_experts(Builder &b, int experts, int used, int batch, bool is_skewed) {
    Tensor ranking = b.integers({experts, batch}, indices_below(experts, is_skewed));
    return ggml_view_2d(b.context, ranking, used, batch, ranking->nb[1], 0);
}

static void add_experts(ggml_type type, int batch, int experts, int used, int rows, const char *router, int shared,
                        int depth = 256, const char *values = "usual") {
    CASE("MUL_MAT_ID", type, batch, experts, used, rows, depth, router, shared, values) {
        Tensor ids = chosen_experts(b, experts, used, batch, router[0] == 's');
        return OP(mul_mat_id)(b.input(type, {depth, rows, experts}), b.floats({depth, shared ? 1 : used, batch}), ids);
    };
}

static void add_expert_cases(ggml_type type) {
    for (int batch : {1, 2, 4, 5, 8, 9, 17, 33, 129}) {
        add_experts(type, batch, 4, 2, 64, "even", 1);
        add_experts(type, batch, 8, 2, 32, "skewed", 0);
        add_experts(type, batch, 8, 3, 19, "skewed", 1);
    }
    for (int used : {1, 4, 6, 8, 16}) {
        for (int batch : {1, 9, 17}) add_experts(type, batch, 32, used, 32, "skewed", 1);
    }
    // At this depth a tile reaches into the padding.
    for (int batch : {1, 17}) add_experts(type, batch, 4, 2, 64, "even", 0, 96, "scratch");
    // Blocks share a deep tile, and the favourite expert fills several.
    add_experts(type, 150, 3, 2, 32, "skewed", 1, 1024);
    add_experts(type, 2048, 256, 8, 512, "skewed", 1);
}

// A feed-forward layer, which the back end may run as one kernel.
static void add_fused_cases(ggml_type type) {
    for (int experts : {0, 4}) {
        for (int batch : {1, 2}) {
            for (const char *fused : {"bias", "gate", "gate+bias"}) {
                CASE(experts ? "MUL_MAT_ID" : "MUL_MAT", type, batch, experts, fused) {
                    Tensor ids = experts ? chosen_experts(b, experts, 2, batch, false) : nullptr;
                    Tensor x = b.floats(experts ? Shape(256, 1, batch) : Shape(256, batch));
                    auto layer = [&] {
                        Tensor weights = b.input(type, {256, 32, experts ? experts : 1});
                        Tensor y = ids ? OP(mul_mat_id)(weights, x, ids) : OP(mul_mat)(weights, x);
                        if (std::string(fused) == "gate") return y;
                        return ids ? OP(add_id)(y, b.floats({32, experts}), ids) : OP(add)(y, b.floats({32, batch}));
                    };
                    Tensor up = layer();
                    return fused[0] == 'b' ? up : OP(swiglu_split)(layer(), up);
                };
            }
        }
    }
}

static Tensor normalised(Builder &b, Tensor weights, bool by_soft_max, bool is_clamped) {
    int64_t used = weights->ne[1], batch = weights->ne[2];
    weights = OP(reshape_2d)(weights, used, batch);
    if (by_soft_max) return OP(reshape_3d)(OP(soft_max)(weights), 1, used, batch);
    Tensor sums = OP(sum_rows)(weights);
    weights = OP(div)(weights, is_clamped ? OP(clamp)(sums, 6.103515625e-5f, __builtin_inff()) : sums);
    return OP(scale)(OP(reshape_3d)(weights, 1, used, batch), 2.5f);
}

// The router of a model with experts, likewise. A bias changes which are chosen, and not their weights.
static void add_router(int experts, int batch, const char *gate, const char *fused, const char *values) {
    CASE("SOFT_MAX", experts, batch, gate, fused, values) {
        constexpr int USED = 3;
        Tensor chances = b.floats({experts, batch}, {Fill::shuffled, -2, 2});
        if (strstr(gate, "softmax")) chances = OP(soft_max)(chances);
        if (strstr(gate, "sigmoid")) chances = OP(sigmoid)(chances);
        Tensor ranks = strstr(gate, "bias") ? OP(add)(chances, b.floats(experts)) : chances;
        Tensor ids = newer_or_older([&] { return OP(argsort_top_k)(ranks, USED); },
                                    [&] { return OP(top_k)(ranks, USED); });
        Tensor weights = OP(get_rows)(OP(reshape_3d)(chances, 1, experts, batch), ids);
        if (strstr(fused, "norm")) weights = normalised(b, weights, !strcmp(gate, "none"), !strstr(fused, "unclamped"));
        // The chosen experts' results. Without them, `ids` could be overwritten, and would go unchecked.
        return OP(mul)(weights, OP(get_rows)(b.floats({1, experts, batch}, between(0.5, 2)), ids));
    };
}

static void add_router_cases() {
    for (int experts : {4, 8, 32, 64, 128, 160, 256, 512}) {
        for (const char *gate : {"softmax", "softmax+bias", "sigmoid", "sigmoid+bias", "none"}) {
            for (const char *fused : {"top_k", "top_k+norm"}) {
                for (int batch : {1, 5}) add_router(experts, batch, gate, fused, "usual");
                add_router(experts, 33, gate, fused, "scratch");
            }
            // As it was until late in 2025. With no gate, nothing is clamped anyway.
            if (strcmp(gate, "none")) add_router(experts, 33, gate, "top_k+unclamped_norm", "scratch");
        }
    }
}

void add_product_cases() {
    for (ggml_type type : all_types()) {
        add_dense_cases(type);
        add_expert_cases(type);
        add_fused_cases(type);
    }
    add_router_cases();
    for (Shape channels : {Shape(1), Shape(2, 2), Shape(2, 1, 2)}) {
        for (Layout layout : {Layout::plain, Layout::transposed}) {
            CASE("OUT_PROD", channels, layout) {
                Shape shape = {9, 16, channels[0] * channels[2], channels[1]};
                return OP(out_prod)(b.floats({33, 16, channels[0], channels[1]}),
                                    b.input(GGML_TYPE_F32, shape, layout));
            };
        }
    }
    for (int size : {8, 64, 80}) {
        for (int columns : {1, 6, 32, 64}) {
            CASE("SOLVE_TRI", size, columns) {
                Tensor matrix = OP(add)(b.floats({size, size, 2}, between(-0.05, 0.05)),
                                        OP(diag)(b.floats({size, 1, 2}, between(1, 2))));
                return OP(solve_tri)(matrix, b.floats({columns, size, 2}), true, true, false);
            };
        }
    }
}
