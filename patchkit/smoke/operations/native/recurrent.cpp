// The operations of models that carry a state: Mamba, RWKV, and linear attention.

#include "cases.h"

static void add_mamba_cases(int tokens, int sequences) {
    for (int width : {3, 4, 9}) {
        for (const char *fused : {"none", "silu"}) {
            CASE("SSM_CONV", tokens, sequences, width, fused) {
                Tensor result = OP(ssm_conv)(b.floats({width - 1 + tokens, 256, sequences}), b.floats({width, 256}));
                return fused[0] == 's' ? OP(silu)(result) : result;
            };
        }
    }
    for (int state : {16, 128, 256}) {
        CASE("SSM_SCAN", tokens, sequences, state) {
            bool is_first_mamba = state == 16;
            int head = is_first_mamba ? 1 : 16, heads = is_first_mamba ? 128 : 4, groups = is_first_mamba ? 1 : 2;
            Tensor states = b.floats({state, head, heads, sequences}), x = b.floats({head, heads, tokens, sequences});
            Tensor steps = b.floats({heads, tokens, sequences});
            Tensor decay = b.floats({is_first_mamba ? state : 1, heads}, between(-1, -0.1));
            Shape mixing = {state, groups, tokens, sequences};
            Tensor ids = b.integers(sequences, indices_below(sequences));
            Tensor into = b.floats(mixing), out_of = b.floats(mixing);
            return newer_or_older([&] { return OP(ssm_scan)(states, x, steps, decay, into, out_of, ids, 1); },
                                  [&] { return OP(ssm_scan)(states, x, steps, decay, into, out_of, ids); });
        };
    }
}

static void add_linear_attention_cases(int tokens, int sequences, int head) {
    constexpr int HEADS = 2;
    Shape each = {head, HEADS, tokens * sequences}, state = {head * head * HEADS, sequences};
    Fill decay = between(0.1, 0.9), small = between(-0.1, 0.1);
    for (int gates : {1, head}) {
        CASE("GATED_DELTA_NET", tokens, sequences, head, gates) {
            Shape vectors = {head, HEADS, tokens, sequences};
            Tensor q = b.floats(vectors, small), k = b.floats(vectors, small), v = b.floats(vectors);
            Tensor gate = b.floats({gates, HEADS, tokens, sequences}, between(-2, -0.1));
            Tensor beta = b.floats({1, HEADS, tokens, sequences}, decay);
            return newer_or_older(
                [&] { return OP(gated_delta_net)(q, k, v, gate, beta, b.floats({head, head, HEADS, sequences}), 1); },
                [&] {
                    return OP(gated_delta_net)(q, k, v, gate, beta, b.floats({head * head * HEADS, 1, sequences}));
                });
        };
    }
    if (head < 64) return;  // no model of the other kinds has such heads
    CASE("RWKV_WKV6", tokens, sequences, head) {
        return OP(rwkv_wkv6)(b.floats(each), b.floats(each), b.floats(each), b.floats({head, HEADS}),
                             b.floats(each, decay), b.floats(state));
    };
    CASE("RWKV_WKV7", tokens, sequences, head) {
        return OP(rwkv_wkv7)(b.floats(each), b.floats(each, decay), b.floats(each), b.floats(each),
                             b.floats(each, small), b.floats(each, small), b.floats(state));
    };
    CASE("GATED_LINEAR_ATTN", tokens, sequences, head) {
        return OP(gated_linear_attn)(b.floats(each), b.floats(each), b.floats(each), b.floats(each, decay),
                                     b.floats(state), 0.125f);
    };
}

void add_recurrent_cases() {
    for (int tokens : {1, 4, 33}) {
        for (int sequences : {1, 2}) {
            add_mamba_cases(tokens, sequences);
            for (int head : {32, 64, 128}) add_linear_attention_cases(tokens, sequences, head);
        }
    }
}
