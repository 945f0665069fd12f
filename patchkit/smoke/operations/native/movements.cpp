// Operations that move values, and convert them on the way.

#include "cases.h"

namespace {

// Along an axis of length 1, any stride will do, and two strides may be equal.
const Shape SHAPES[] = {{67, 5, 3, 2}, {256, 4, 2}, {5, 1, 4}, {1, 5, 4}};
// Each has more of one axis than a grid's second and third can count, even in tiles of eight.
const Shape HUGE_GRIDS[] = {{2, 600000}, {2, 2, 600000}, {2, 2, 800, 800}, OVER_2_GIB};

std::vector<ggml_type> plain_types() {
    std::vector<ggml_type> types = float_types();
    types.push_back(GGML_TYPE_I32);
    return types;
}

Fill fitting(ggml_type type) { return type == GGML_TYPE_I32 ? between(-100, 100) : Fill(); }

void add_move(const char *operation, const char *option, std::function<Tensor(Builder &, Tensor)> apply) {
    auto add = [&](ggml_type type, Shape shape, Layout layout) {
        CASE(operation, option, type, shape, layout) { return apply(b, b.input(type, shape, layout, fitting(type))); };
    };
    for (Layout layout : LAYOUTS) {
        for (ggml_type type : plain_types()) {
            for (Shape shape : SHAPES) add(type, shape, layout);
        }
    }
    for (Shape shape : HUGE_GRIDS) {
        for (Layout layout : {Layout::plain, Layout::transposed}) add(GGML_TYPE_F32, shape, layout);
    }
}

Tensor scaled(Builder &b, Tensor x, Shape factors) {
    Shape shape = {x->ne[0] * factors[0], x->ne[1] * factors[1], x->ne[2] * factors[2], x->ne[3] * factors[3]};
    return b.input(x->type, shape, Layout::plain, fitting(x->type));
}

template <class Operation> Tensor into_larger(Builder &b, Tensor x, Operation operation) {
    Tensor whole = scaled(b, x, {2, 2});
    return operation(whole, x, whole->nb[1], whole->nb[2], whole->nb[3], whole->nb[1] + whole->nb[0]);
}

// MOVE("CONT", "none", OP(cont)(x)) tries the expression on an `x` of each type, shape and layout.
#define MOVE(operation, option, expression)                                                                            \
    add_move(operation, option, [=](Builder &b, Tensor x) { return expression; })

void add_conversion_cases() {
    std::vector<ggml_type> types = all_types();
    types.push_back(GGML_TYPE_I32);
    for (ggml_type type : types) {
        for (ggml_type type_to : types) {
            bool are_quantized = ggml_is_quantized(type) && ggml_is_quantized(type_to);
            if (are_quantized && type != type_to) continue;
            for (Layout layout : LAYOUTS) {
                for (Layout layout_to : {Layout::plain, Layout::view}) {
                    CASE("CPY", type, type_to, layout, layout_to) {
                        Fill fill = type_to == GGML_TYPE_I32 ? fitting(type_to) : fitting(type);
                        Shape shape = {256, 4, 3};
                        return OP(cpy)(b.input(type, shape, layout, fill), b.input(type_to, shape, layout_to));
                    };
                }
            }
        }
        for (Layout layout : {Layout::plain, Layout::view}) {
            for (int row : {67, 96, 512}) {
                for (Shape picked : {Shape(1), Shape(5, 3), Shape(70000)}) {
                    CASE("GET_ROWS", type, row, picked, layout) {
                        Tensor table = b.input(type, {row, 7, picked[1]}, layout, fitting(type));
                        return OP(get_rows)(table, b.integers(picked, between(0, 6.9)));
                    };
                    for (ggml_type type_index : {GGML_TYPE_I64, GGML_TYPE_I32}) {
                        CASE("SET_ROWS", type, type_index, row, picked, layout) {
                            Tensor slots = b.input(type_index, picked, Layout::plain, indices_below(picked[0] + 2));
                            Tensor rows = b.input(GGML_TYPE_F32, {row, picked[0], picked[1]}, layout);
                            return OP(set_rows)(b.input(type, {row, picked[0] + 2, picked[1]}), rows, slots);
                        };
                    }
                }
            }
        }
    }
}

}  // namespace

void add_movement_cases() {
    add_conversion_cases();
    MOVE("CONT", "none", OP(cont)(x));
    MOVE("DUP", "none", OP(dup)(x));
    MOVE("REPEAT", "none", OP(repeat)(x, scaled(b, x, {2, 1, 3})));
    MOVE("REPEAT_BACK", "none", OP(repeat_back)(x, b.input(x->type, {x->ne[0], 1, x->ne[2]})));
    for (int axis = 0; axis < 4; axis++) {
        const char *names[] = {"axis0", "axis1", "axis2", "axis3"};
        MOVE("CONCAT", names[axis], OP(concat)(x, scaled(b, x, 1), axis));
    }
    MOVE("ROLL", "none", OP(roll)(x, 1, -1, 0, 0));
    MOVE("PAD", "after", OP(pad)(x, 1, 2, 1, 0));
    MOVE("PAD", "around", OP(pad_ext)(x, 1, 2, 3, 0, 1, 1, 0, 1));
    MOVE("PAD", "circular", OP(pad_circular)(x, 1, 2, 0, 0));
    for (Shape shape : {SHAPES[0], HUGE_GRIDS[0]}) {
        CASE("PAD_REFLECT_1D", shape) { return OP(pad_reflect_1d)(b.floats(shape), 1, 1); };
        for (Layout layout : ROW_LAYOUTS) {
            CASE("ACC", shape, layout) { return into_larger(b, b.input(GGML_TYPE_F32, shape, layout), OP(acc)); };
            CASE("SET", shape, layout) { return into_larger(b, b.input(GGML_TYPE_F32, shape, layout), OP(set)); };
        }
    }
    for (int size : {5, 300}) {
        CASE("DIAG", size) { return OP(diag)(b.floats({size, 1, 2})); };
        for (int rows : {4, 70000}) {
            CASE("GET_ROWS_BACK", size, rows) {
                return OP(get_rows_back)(b.floats({size, 6}), b.integers(6, between(0, 3.9)), b.floats({size, rows}));
            };
        }
        for (int kind = 0; kind < 4; kind++) {
            CASE("TRI", size, kind) { return OP(tri)(b.floats({size, size, 2}), Member{kind}); };
        }
    }
}
