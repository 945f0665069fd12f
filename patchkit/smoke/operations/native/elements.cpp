// Operations on single elements, with and without broadcasting.

#include <string.h>

#include "cases.h"

namespace {

const Shape SMALL = {67, 5, 3, 2};
// Each has more of one axis than a grid's second and third can count.
const Shape HUGE_GRIDS[] = {{2, 70000}, {256, 70000}, {2, 2, 70000}, {2, 2, 300, 300}, {1 << 26}, OVER_2_GIB};

using Unary = std::function<Tensor(Builder &, Tensor)>;

void add_unary(const char *operation, const char *function, Unary apply, Fill usual = between(-3, 3)) {
    auto add = [&](ggml_type type, Shape shape, Layout layout, const char *values) {
        CASE(operation, function, type, shape, layout, values) {
            Fill fill = values[0] == 'l' ? between(usual.low * 20, usual.high * 20) : usual;
            return apply(b, b.input(type, shape, layout, fill));
        };
    };
    for (ggml_type type : float_types()) add(type, SMALL, Layout::plain, "usual");
    for (Layout layout : {Layout::view, Layout::permuted}) add(GGML_TYPE_F32, SMALL, layout, "usual");
    for (const char *values : {"large", "scratch"}) add(GGML_TYPE_F32, SMALL, Layout::plain, values);
    add(GGML_TYPE_F32, OVER_2_GIB, Layout::plain, "usual");
}

#define UNARY(operation, name, ...)                                                                                    \
    add_unary(operation, #name, [](Builder &b, Tensor x) { return OP(name)(x __VA_OPT__(, ) __VA_ARGS__); })

void add_unary_cases() {
    for (int number = 0; number < GGML_UNARY_OP_COUNT; number++) {
        const char *name = ggml_unary_op_name(ggml_unary_op(number));
        // These have parameters, or halve their rows, so only their own functions make them rightly.
        if (!name || strstr(name, "XIELU") || strstr(name, "GLU")) continue;
        add_unary("UNARY", name, [=](Builder &b, Tensor x) { return OP(unary)(x, ggml_unary_op(number)); });
    }
    UNARY("UNARY", xielu, 0.8f, 0.8f, 0.5f, -1e-6f);
    UNARY("SQR", sqr);
    UNARY("SIN", sin);
    UNARY("COS", cos);
    UNARY("SCALE", scale, 1.5f);
    UNARY("SCALE", scale_bias, 1.5f, 2.f);
    UNARY("CLAMP", clamp, -0.5f, 1.f);
    UNARY("LEAKY_RELU", leaky_relu, 0.1f, false);
    UNARY("FILL", fill, 2.5f);
    add_unary("SQRT", "sqrt", [](Builder &b, Tensor x) { return OP(sqrt)(x); }, between(0.1, 9));
    add_unary("LOG", "log", [](Builder &b, Tensor x) { return OP(log)(x); }, between(0.1, 9));
    add_unary("SQR", "relu+sqr", [](Builder &b, Tensor x) { return OP(sqr)(OP(relu)(x)); });
    add_unary("SCALE", "scale+tanh+scale",
              [](Builder &b, Tensor x) { return OP(scale)(OP(tanh)(OP(scale)(x, 0.1f)), 10.f); });
    add_unary("MUL", "silu+mul", [](Builder &b, Tensor x) { return OP(mul)(OP(silu)(x), b.input(x->type, SMALL)); });
    add_unary("ADD1", "add1", [](Builder &b, Tensor x) { return OP(add1)(x, b.floats(1)); });
    add_unary("SILU_BACK", "silu_back", [](Builder &b, Tensor x) { return OP(silu_back)(x, b.input(x->type, SMALL)); });
    // Snake: x + sin(a x)^2 / b, for audio.
    const char *fused = "snake";
    CASE("ADD", fused) {
        Tensor x = b.floats({67, 5});
        Tensor wave = OP(sqr)(OP(sin)(OP(mul)(x, b.floats({1, 5}))));
        return OP(add)(x, OP(mul)(wave, b.floats({1, 5})));
    };
}

void add_gate_cases() {
    constexpr int KINDS = 6, WITH_LIMIT = 3;
    for (ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16}) {
        for (Layout layout : {Layout::plain, Layout::view, Layout::odd}) {
            for (int kind = 0; kind < KINDS; kind++) {
                for (const char *halves : {"apart", "joined", "swapped"}) {
                    if (kind == WITH_LIMIT && halves[0] != 'a') continue;
                    CASE("GLU", type, layout, kind, halves) {
                        auto half = [&](int width) { return b.input(type, {width, 5, 2}, layout, between(-8, 8)); };
                        if (kind == WITH_LIMIT) return OP(swiglu_oai)(half(67), half(67), 1.7f, 7.f);
                        if (halves[0] == 'a') return OP(glu_split)(half(67), half(67), Member{kind});
                        return OP(glu)(half(134), Member{kind}, halves[0] == 's');
                    };
                }
            }
        }
    }
}

using Binary = std::function<Tensor(Builder &, Tensor, Tensor)>;

void add_binary(const char *operation, Binary apply) {
    auto add = [&](ggml_type type, ggml_type type_b, Shape shape, Shape other, Layout layout, int chain,
                   const char *values = "usual") {
        CASE(operation, type, type_b, shape, other, layout, chain, values) {
            Tensor result = b.input(type, shape, layout);
            for (int step = 0; step < chain; step++)
                result = apply(b, result, b.input(type_b, other, layout, between(0.5, 2)));
            return result;
        };
    };
    constexpr ggml_type F32 = GGML_TYPE_F32;
    for (ggml_type type : float_types()) {
        for (ggml_type type_b : float_types()) add(type, type_b, SMALL, SMALL, Layout::plain, 1);
    }
    for (Layout layout : ROW_LAYOUTS) {
        for (Shape other : {SMALL, Shape(1), Shape(67), Shape(1, 5), Shape(67, 1, 3)})
            add(F32, F32, SMALL, other, layout, 1);
    }
    for (Layout layout : ROW_LAYOUTS) add(F32, F32, {67, 1, 3}, {67, 1, 3}, layout, 2);
    for (int chain : {2, 8, 9}) add(F32, F32, SMALL, SMALL, Layout::plain, chain);
    add(F32, F32, SMALL, SMALL, Layout::plain, 3, "scratch");
    for (Shape shape : HUGE_GRIDS) add(F32, F32, shape, {shape[0], 1, shape[2]}, Layout::plain, 1);
    // More planes than a grid has, in few enough elements to be compared.
    add(F32, F32, {1, 1, 65536 * 65}, {1}, Layout::plain, 1);
}

}  // namespace

void add_element_cases() {
    add_unary_cases();
    add_gate_cases();
    add_binary("ADD", [](Builder &b, Tensor x, Tensor y) { return OP(add)(x, y); });
    add_binary("SUB", [](Builder &b, Tensor x, Tensor y) { return OP(sub)(x, y); });
    add_binary("MUL", [](Builder &b, Tensor x, Tensor y) { return OP(mul)(x, y); });
    add_binary("DIV", [](Builder &b, Tensor x, Tensor y) { return OP(div)(x, y); });
    for (int batch : {1, 9, 70000}) {
        CASE("ADD_ID", batch) {
            return OP(add_id)(b.floats({67, 3, batch}), b.floats({67, 8}), b.integers({3, batch}, indices_below(8)));
        };
    }
    for (int count : {10, 1000}) {
        CASE("ARANGE", count) { return OP(arange)(0.f, count / 2.f, 0.5f); };
        CASE("OPT_STEP_SGD", count) {
            Tensor weights = b.floats(count);
            weights->flags |= GGML_TENSOR_FLAG_PARAM;
            return OP(opt_step_sgd)(weights, b.floats(count), b.floats(2, between(0.1, 0.9)));
        };
        CASE("OPT_STEP_ADAMW", count) {
            Tensor weights = b.floats(count);
            weights->flags |= GGML_TENSOR_FLAG_PARAM;
            Fill positive = between(0.1, 0.9);
            return OP(opt_step_adamw)(weights, b.floats(count), b.floats(count), b.floats(count, positive),
                                      b.floats(7, positive));
        };
    }
}
