// The operations that ik_llama.cpp's models use. Its test-backend-ops has no cases for them.

#include "cases.h"

namespace {

void add_feed_forward_cases(ggml_type type) {
    for (int batch : {1, 4, 17}) {
        CASE("FUSED_UP_GATE", type, batch) {
            Tensor up = b.input(type, {256, 32}), gate = b.input(type, {256, 32});
            return OP(fused_up_gate)(up, gate, b.floats({256, batch}), GGML_UNARY_OP_SILU);
        };
        for (const char *option : {"none", "bias"}) {
            CASE("MOE_FUSED_UP_GATE", type, batch, option) {
                constexpr int EXPERTS = 4;
                Tensor ids = chosen_experts(b, EXPERTS, 2, batch, true);
                Tensor up = b.input(type, {256, 32, EXPERTS}), gate = b.input(type, {256, 32, EXPERTS});
                Tensor x = b.floats({256, 1, batch});
                if (option[0] == 'n') return OP(moe_up_gate)(up, gate, x, ids, GGML_UNARY_OP_SILU);
                Tensor up_bias = b.floats({32, EXPERTS}), gate_bias = b.floats({32, EXPERTS});
                return OP(moe_up_gate_ext)(up, gate, x, ids, up_bias, gate_bias, GGML_UNARY_OP_SILU);
            };
        }
    }
}

void add_cases_of_rows(int row, int batch) {
    constexpr int USED = 3;
    CASE("FUSED_RMS_NORM", row, batch) { return OP(fused_rms_norm)(b.floats({row, 2, batch}), b.floats(row), 1e-5f); };
    CASE("FUSED_NORM", row, batch) { return OP(fused_norm)(b.floats({row, 2, batch}), b.floats(row), 1e-5f); };
    CASE("FUSED_RMS_RMS_ADD", row, batch) {
        Tensor first = b.floats({row, batch}), second = b.floats({row, batch});
        return OP(fused_rms_rms_add)(first, b.floats(row), second, b.floats(row), 1e-5f);
    };
    for (ggml_unary_op unary : {GGML_UNARY_OP_SILU, GGML_UNARY_OP_GELU, GGML_UNARY_OP_RELU}) {
        const char *function = ggml_unary_op_name(unary);
        CASE("FUSED_MUL_UNARY", function, row, batch) {
            return OP(fused_mul_unary)(b.floats({row, batch}, between(-3, 3)), b.floats({row, batch}), unary);
        };
    }
    CASE("MULTI_ADD", row, batch) {
        Tensor experts = b.floats({row, USED, batch});
        return OP(multi_add)(ggml_view_2d(b.context, experts, row, batch, experts->nb[2], 0), USED);
    };
    CASE("MUL_MULTI_ADD", row, batch) {
        return OP(mul_multi_add)(b.floats({row, USED, batch}), b.floats({1, USED, batch}));
    };
    CASE("SOFTCAP", row, batch) { return OP(softcap)(b.floats({row, batch}, between(-30, 30)), 0.1f, 10.f); };
    CASE("SOFT_CAP_MAX", row, batch) {
        Tensor scores = b.floats({row, batch, 2}, between(-30, 30));
        Tensor mask = b.floats({row, batch}, {Fill::mask, 0, 0});
        return OP(softcap_max)(scores, mask, 0.5f, 0.f, 0.1f, 10.f);
    };
}

void add_cases_of_heads(int head, int batch) {
    constexpr int HEADS = 2;
    CASE("HADAMARD", head, batch) { return OP(hadamard)(b.floats({head, HEADS, batch}), head); };
    for (int mode : {0, 2}) {
        CASE("ROPE_FAST", head, batch, mode) {
            Tensor positions = b.integers(batch, indices_below(500));
            Tensor angles = OP(rope_cache)(positions, Tensor(), head, head, mode, 512, 1e4f, 1.f, 0.f, 1.f, 32.f, 1.f);
            return OP(rope_fast)(b.floats({head, HEADS, batch}), angles);
        };
    }
    if (head > 128) return;  // no recurrent model has such heads
    CASE("DELTA_NET", head, batch) {
        Shape vectors = {head, batch, HEADS};
        Tensor q = b.floats(vectors, between(-0.1, 0.1)), k = b.floats(vectors, between(-0.1, 0.1));
        // Its kernels take these three as the model lays them out, with the heads of a token together.
        Tensor v = b.input(GGML_TYPE_F32, vectors, Layout::permuted);
        Tensor gate = ggml_permute(b.context, b.floats({HEADS, batch}, between(-2, -0.1)), 2, 0, 1, 3);
        Tensor beta = ggml_permute(b.context, b.floats({HEADS, 1, batch}), 2, 0, 1, 3);
        return OP(delta_net)(q, k, v, gate, beta, b.floats({head, head * HEADS}));
    };
}

}  // namespace

void add_fork_cases() {
    for (ggml_type type : all_types()) {
        if (ggml_is_quantized(type)) add_feed_forward_cases(type);
    }
    for (int batch : {1, 9}) {
        for (int row : {96, 2048}) add_cases_of_rows(row, batch);
        for (int head : {64, 128, 256}) add_cases_of_heads(head, batch);
    }
}
