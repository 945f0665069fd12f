// Operations over a whole row: norms, soft max, sums and sorting.

#include "cases.h"

namespace {

// Within a wave, across waves, at the most that a block has, and beyond what local memory holds.
const int ROW_LENGTHS[] = {1, 5, 32, 67, 256, 1000, 1024, 2051, 4096, 20000};

void add_rows(const char *operation, const char *option, std::function<Tensor(Builder &, Tensor)> apply,
              Fill fill = {}) {
    auto add = [&](int row, Shape rows, Layout layout, const char *values) {
        CASE(operation, option, row, rows, layout, values) {
            Fill scaled = fill;
            if (values[0] == 'l') scaled = {fill.kind, fill.low * 1000, fill.high * 1000};
            return apply(b, b.input(GGML_TYPE_F32, {row, rows[0], rows[1], rows[2]}, layout, scaled));
        };
    };
    for (int row : ROW_LENGTHS) add(row, {2, 2}, Layout::plain, "usual");
    for (Layout layout : ROW_LAYOUTS) add(64, {5, 4, 2}, layout, "usual");
    add(64, {1, 1, 3}, Layout::view, "usual");
    add(256, {3}, Layout::plain, "large");
    add(1056, {9}, Layout::plain, "scratch");
    add(151936, {2}, Layout::plain, "usual");
    for (Shape rows : {Shape(70000), Shape(2, 70000)}) add(4, rows, Layout::plain, "usual");
}

Tensor like(Builder &b, Tensor x, Fill fill = {}) { return b.floats({x->ne[0], x->ne[1], x->ne[2], x->ne[3]}, fill); }

Tensor per_plane(Builder &b, Tensor x) { return b.floats({x->ne[0], 1, x->ne[2]}); }

// It looks like a sequence that back ends fuse, but must leave `x` in memory.
Tensor used_twice(Builder &b, Tensor x) { return OP(add)(OP(mul)(x, b.floats(x->ne[0])), x); }

// ROWS("SUM", "none", OP(sum)(x)) tries the expression on an `x` of each shape.
#define ROWS(operation, option, expression, ...)                                                                       \
    add_rows(operation, option, [=](Builder &b, Tensor x) { return expression; } __VA_OPT__(, ) __VA_ARGS__)

Tensor masked_soft_max(Builder &b, Tensor x, ggml_type mask_type, float alibi) {
    Tensor mask = b.input(mask_type, {x->ne[0], x->ne[1]}, Layout::plain, {Fill::mask, -1, 0});
    return OP(soft_max_ext)(x, mask, 0.5f, alibi);
}

Tensor with_sinks(Builder &b, Tensor result) {
    SET(soft_max_add_sinks)(result, b.floats(result->ne[2]));
    return result;
}

Tensor equal_maxima(Builder &b, Tensor x) {
    if (!ggml_is_matrix(x)) throw Absent();
    return OP(count_equal)(OP(argmax)(x), b.integers(x->ne[1], between(0, 3)));
}

}  // namespace

void add_row_cases() {
    const Fill wide = between(-8, 8), distinct = {Fill::shuffled, -8, 8};
    ROWS("NORM", "none", OP(norm)(x, 1e-5f));
    ROWS("L2_NORM", "none", OP(l2_norm)(x, 1e-5f));
    ROWS("RMS_NORM", "none", OP(rms_norm)(x, 1e-5f));
    ROWS("RMS_NORM", "mul", OP(mul)(OP(rms_norm)(x, 1e-5f), b.floats(x->ne[0])));
    ROWS("RMS_NORM", "factor", OP(mul)(like(b, x), OP(rms_norm)(x, 1e-5f)));
    ROWS("RMS_NORM", "mul+add", OP(add)(OP(mul)(OP(rms_norm)(x, 1e-5f), b.floats(x->ne[0])), like(b, x)));
    ROWS("RMS_NORM", "broadcast", OP(add)(OP(mul)(OP(rms_norm)(x, 1e-5f), per_plane(b, x)), b.floats({1, x->ne[1]})));
    ROWS("RMS_NORM", "reused", used_twice(b, OP(rms_norm)(x, 1e-5f)));
    ROWS("RMS_NORM_BACK", "none", OP(rms_norm_back)(x, like(b, x), 1e-5f));
    ROWS("GROUP_NORM", "none", OP(group_norm)(x, x->ne[2] > 1 ? 2 : 1, 1e-5f));
    ROWS("SOFT_MAX", "none", OP(soft_max)(x), wide);
    ROWS("SOFT_MAX", "mask", masked_soft_max(b, x, GGML_TYPE_F32, 0), wide);
    ROWS("SOFT_MAX", "alibi", masked_soft_max(b, x, GGML_TYPE_F16, 8), wide);
    ROWS("SOFT_MAX", "sinks", with_sinks(b, masked_soft_max(b, x, GGML_TYPE_F32, 0)), wide);
    ROWS("SOFT_MAX_BACK", "none", OP(soft_max_ext_back)(x, like(b, x), 0.5f, 0.f));
    // A sum near zero would make any rounding look large.
    const Fill positive = between(0.1, 1);
    ROWS("SUM", "none", OP(sum)(x), positive);
    ROWS("SUM_ROWS", "none", OP(sum_rows)(x), positive);
    ROWS("MEAN", "none", OP(mean)(x), positive);
    ROWS("CUMSUM", "none", OP(cumsum)(x), positive);
    ROWS("ARGSORT", "ascending", OP(argsort)(x, GGML_SORT_ORDER_ASC), distinct);
    ROWS("ARGSORT", "descending", OP(argsort)(x, GGML_SORT_ORDER_DESC), distinct);
    ROWS("TOP_K", "none", OP(top_k)(x, x->ne[0] > 4 ? 4 : 1), distinct);
    ROWS("CROSS_ENTROPY_LOSS", "none", OP(cross_entropy_loss)(x, like(b, x, positive)));
    ROWS("CROSS_ENTROPY_LOSS_BACK", "none", OP(cross_entropy_loss_back)(b.floats(1), x, like(b, x, positive)));
    ROWS("DIAG_MASK_INF", "none", OP(diag_mask_inf)(x, 2));
    for (int row : ROW_LENGTHS) {
        CASE("ARGMAX", row) { return OP(argmax)(b.floats({row, 3}, distinct)); };
        CASE("COUNT_EQUAL", row) { return equal_maxima(b, b.floats({3, row}, distinct)); };
    }
}
