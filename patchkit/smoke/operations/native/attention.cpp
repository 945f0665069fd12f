// Flash attention, and rotary position embeddings.

#include <math.h>

#include "cases.h"

namespace {

struct Heads {
    int key, value;
};

// Those of released models, and one that forks pad theirs to.
const Heads HEADS[] = {{40, 40},   {64, 64},   {72, 72},   {80, 80},   {96, 96},   {112, 112}, {128, 128},
                       {192, 128}, {192, 192}, {256, 256}, {320, 256}, {512, 512}, {576, 512}, {640, 512}};

Tensor attention_mask(Builder &b, int positions, int batch, int sequences, Fill fill) {
#ifdef GGML_KQ_MASK_PAD
    batch = GGML_PAD(batch, GGML_KQ_MASK_PAD);
#endif
    return b.input(GGML_TYPE_F16, {positions, batch, 1, sequences}, Layout::plain, fill);
}

struct Scores {
    float scale, alibi, cap;
    Tensor mask, sinks;
};

// As with -fa off. Not every CPU has flash attention for a cache of floats.
Tensor step_by_step(Builder &b, Tensor q, Tensor k, Tensor v, Scores how) {
    Tensor scores = OP(scale)(OP(mul_mat)(OP(cont)(k), q), how.scale);
    if (how.cap) scores = OP(scale)(OP(tanh)(OP(scale)(scores, 1 / how.cap)), how.cap);
    scores = OP(soft_max_ext)(scores, how.mask, 1.f, how.alibi);
    if (how.sinks) SET(soft_max_add_sinks)(scores, how.sinks);
    return OP(cont)(OP(permute)(OP(mul_mat)(OP(cont)(OP(transpose)(v)), scores), 0, 2, 1, 3));
}

void add_attention(Heads heads, int gqa, int batch, ggml_type type_k, ggml_type type_v, int positions = 256,
                   const char *option = "none") {
    int head = heads.key;
    if (head % ggml_blck_size(type_k) || heads.value % ggml_blck_size(type_v)) return;
    CASE("FLASH_ATTN_EXT", head, gqa, batch, type_k, type_v, positions, option) {
        auto has = [&](const char *name) { return std::string(option) == name; };
        int sequences = has("sequences") ? 2 : 1, cache_heads = has("heads") ? 3 : 1;
        // llama.cpp keeps the heads of a position together, and permutes.
        Layout layout = has("view") ? Layout::view : Layout::permuted;
        float range = has("large") ? 30 : has("outliers") ? 0.1 : 3;
        // Spread evenly over such values, a sum that is not yet divided overflows 16 bits.
        Fill values = has("outliers") ? between(1500, 2500) : Fill();
        Tensor q = b.input(GGML_TYPE_F32, {head, batch, cache_heads * gqa, sequences}, layout, between(-range, range));
        Tensor k = b.input(type_k, {head, positions, cache_heads, sequences}, layout);
        Tensor v;
        if (head > 512 && type_k == type_v) {  // latent attention has one cache for both
            v = ggml_view_4d(b.context, k, heads.value, positions, cache_heads, sequences, k->nb[1], k->nb[2], k->nb[3],
                             0);
        } else {
            v = b.input(type_v, {heads.value, positions, cache_heads, sequences}, layout, values);
        }
        // Only with ALiBi does a mask hold more than zero and minus infinity, and some kernels rely on that.
        Fill visible = {has("window") ? Fill::window : Fill::mask, has("alibi") ? -1.f : 0.f, 0};
        Tensor mask = has("unmasked") ? nullptr : attention_mask(b, positions, batch, sequences, visible);
        float scale = 1 / sqrtf(head), alibi = has("alibi") ? 8 : 0, cap = has("softcap") ? 2 : 0;
        Tensor sinks = has("sinks") ? b.floats(cache_heads * gqa, between(-4, 8)) : nullptr;
        if (b.simplifies) return step_by_step(b, q, k, v, {scale, alibi, cap, mask, sinks});
        Tensor result = newer_or_older([&] { return OP(flash_attn_ext)(q, k, v, mask, scale, alibi, cap); },
                                       [&] { return OP(flash_attn_ext)(q, k, v, mask, scale, alibi); });
        if (sinks) SET(flash_attn_ext_add_sinks)(result, sinks);
        // llama.cpp asks for this precision, and whisper.cpp does not.
        if (!has("halves")) SET(flash_attn_ext_set_prec)(result, GGML_PREC_F32);
        return result;
    };
}

// A model with large heads has many of them for each head of the cache.
int usual_gqa(Heads heads) { return heads.key == 320 ? 32 : heads.key == heads.value ? 4 : 16; }

void add_flash_cases() {
    constexpr ggml_type F16 = GGML_TYPE_F16;
    for (Heads heads : HEADS) {
        for (int batch : {1, 2, 3, 5, 9, 17, 33, 65, 1024}) {
            for (int gqa : {1, 2, 3, 4, 6, 8, 12, 16, 20, 32}) add_attention(heads, gqa, batch, F16, F16);
        }
        for (ggml_type type : {F16, GGML_TYPE_Q8_0}) {
            for (int gqa : {1, usual_gqa(heads)}) {
                for (int batch : {1, 3, 17}) {
                    for (int positions : {113, 1024, 131072}) add_attention(heads, gqa, batch, type, type, positions);
                    for (auto option :
                         {"unmasked", "alibi", "softcap", "sinks", "sequences", "heads", "view", "large", "halves"}) {
                        add_attention(heads, gqa, batch, type, type, 256, option);
                    }
                    add_attention(heads, gqa, batch, type, type, 512, "window");
                    if (type == F16) continue;  // the CPU would sum these in 16 bits
                    add_attention(heads, gqa, batch, type, type, 256, "outliers");
                    add_attention(heads, gqa, batch, type, type, 8192);
                }
            }
        }
        if (heads.key % 64) continue;
        for (ggml_type type_k : all_types()) {
            for (ggml_type type_v : all_types()) {
                bool is_done = type_k == F16 && type_v == F16;
                for (int batch : {1, 9}) {
                    if (!is_done) add_attention(heads, usual_gqa(heads), batch, type_k, type_v);
                }
            }
        }
    }
}

void add_rope(const char *operation, ggml_type type, int mode, int rotated, Layout layout, const char *option,
              const char *values = "usual") {
    CASE(operation, type, mode, rotated, layout, option, values) {
        constexpr int HEAD = 128, TOKENS = 5, MULTI = 8, VISION = 24;
        bool is_back = operation[4] == '_', is_multi = mode & MULTI;
        auto has = [&](const char *name) { return std::string(option) == name; };
        int sequences = has("sequences") ? 2 : 1, dimensions = mode == VISION ? HEAD / 2 : rotated;
        Tensor x = b.input(type, {HEAD, 3, TOKENS, sequences}, layout);
        if (has("norm") || has("norm+cache")) x = OP(mul)(OP(rms_norm)(x, 1e-5f), b.floats(HEAD));
        Tensor positions = b.integers(is_multi ? 4 * TOKENS : TOKENS, indices_below(500));
        Tensor factors = has("factors") ? b.floats(dimensions / 2, between(0.9, 1.1)) : nullptr;
        float scale = has("yarn") ? 0.25 : 1, extension = has("yarn") ? 1 : 0;
        static int sections[4];
        sections[0] = sections[1] = dimensions / (mode == VISION ? 2 : 8);
        sections[2] = mode == VISION ? 0 : dimensions / 4;
        auto with_settings = [&](auto rope, auto... first) {
            return rope(x, positions, factors, dimensions, first..., mode, 512, 10000.f, scale, extension, 1.f, 32.f,
                        1.f);
        };
        if (is_multi)
            return is_back ? with_settings(OP(rope_multi_back), sections) : with_settings(OP(rope_multi), sections);
        Tensor result = is_back ? with_settings(OP(rope_ext_back)) : with_settings(OP(rope_ext));
        if (!has("cache") && !has("norm+cache")) return result;
        // Rotated keys on their way into the cache, which the back end may do in one kernel.
        Tensor rows = ggml_view_2d(b.context, result, 3 * HEAD, TOKENS, result->nb[2], 0);
        Tensor slots = b.input(GGML_TYPE_I64, TOKENS, Layout::plain, indices_below(8));
        return OP(set_rows)(b.input(GGML_TYPE_F16, {3 * HEAD, 8}), rows, slots);
    };
}

}  // namespace

void add_attention_cases() {
    add_flash_cases();
    for (ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16}) {
        for (int mode : {0, 2, 8, 24, 40}) {
            for (Layout layout : ROW_LAYOUTS) {
                for (auto option : {"none", "sequences"}) add_rope("ROPE", type, mode, 64, layout, option);
            }
            for (auto option : {"none", "factors", "yarn", "sequences"})
                add_rope("ROPE", type, mode, 128, Layout::plain, option);
            add_rope("ROPE", type, mode, 128, Layout::plain, "none", "scratch");
            add_rope("ROPE_BACK", type, mode, 128, Layout::plain, "none");
            if (mode >= 8 || type != GGML_TYPE_F32) continue;
            for (auto option : {"cache", "norm", "norm+cache"}) add_rope("ROPE", type, mode, 64, Layout::plain, option);
        }
    }
}
