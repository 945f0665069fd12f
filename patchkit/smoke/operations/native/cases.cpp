// The list of cases, the types of the library, and the layouts of inputs.

#include "cases.h"

#include <string.h>

std::vector<Case> &all_cases() {
    // Never destroyed: some forks end a case with exit(), which would free a hundred thousand each time.
    static auto *cases = new std::vector<Case>;
    return *cases;
}

void NewCase::operator=(std::function<Tensor(Builder &)> build) {
    all_cases().push_back({operation, std::move(parameters), std::move(build)});
}

const std::vector<ggml_type> &float_types() {
    static std::vector<ggml_type> types;
    for (int id = 0; id < GGML_TYPE_COUNT && types.size() < 3; id++) {
        const char *name = ggml_blck_size(ggml_type(id)) == 1 ? ggml_type_name(ggml_type(id)) : nullptr;
        bool is_float = name && (!strcmp(name, "f32") || !strcmp(name, "f16") || !strcmp(name, "bf16"));
        if (is_float && (types.empty() || types.back() < id)) types.push_back(ggml_type(id));
    }
    return types;
}

const std::vector<ggml_type> &all_types() {
    static const std::vector<ggml_type> types = [] {
        std::vector<ggml_type> found = float_types();
        for (int id = 0; id < GGML_TYPE_COUNT; id++) {
            ggml_type type = ggml_type(id);
            if (ggml_blck_size(type) > 1 && ggml_type_size(type) && ggml_is_quantized(type)) found.push_back(type);
        }
        return found;
    }();
    return types;
}

std::string text_of(ggml_type type) { return ggml_type_name(type); }

std::string text_of(Layout layout) {
    const char *names[] = {"plain", "view", "odd", "permuted", "transposed", "rotated", "reshaped"};
    return names[int(layout)];
}

std::string text_of(const Shape &shape) {
    int axes = 4;
    while (axes > 1 && shape[axes - 1] == 1) axes--;
    std::string text = std::to_string(shape[0]);
    for (int axis = 1; axis < axes; axis++) text += "x" + std::to_string(shape[axis]);
    return text;
}

std::string describe(const char *names, std::initializer_list<std::string> values) {
    std::string text;
    for (const std::string &value : values) {
        size_t length = strcspn(names, ",");
        text += (text.empty() ? "" : " ") + std::string(names, length) + "=" + value;
        names += length + strspn(names + length, ", ");
    }
    return text;
}

static Tensor laid_out(Builder &b, ggml_type type, ggml_type held_as, Shape shape, Layout layout, Fill fill) {
    ggml_context *context = b.context;
    int64_t block = ggml_blck_size(type);
    bool splits_rows = layout == Layout::transposed || layout == Layout::rotated;
    if (shape[0] % block || (block > 1 && splits_rows)) throw Absent();
    auto leaf = [&](Shape whole) {
        b.inputs.push_back({ggml_new_tensor(context, held_as, 4, whole.ne), fill, type});
        return b.inputs.back().tensor;
    };
    auto part_of = [&](int64_t spare, int64_t skipped) {
        Tensor whole = leaf({shape[0] + spare, shape[1] + 1, shape[2], shape[3]});
        size_t offset = skipped / ggml_blck_size(held_as) * ggml_type_size(held_as);
        return ggml_view_4d(context, whole, shape[0], shape[1], shape[2], shape[3], whole->nb[1], whole->nb[2],
                            whole->nb[3], offset);
    };
    switch (layout) {
    case Layout::view: return part_of(block > 32 ? block : 32, 0);
    case Layout::odd: return part_of(block, block);
    case Layout::permuted: return ggml_permute(context, leaf({shape[0], shape[2], shape[1], shape[3]}), 0, 2, 1, 3);
    case Layout::transposed: return ggml_transpose(context, leaf({shape[1], shape[0], shape[2], shape[3]}));
    case Layout::rotated: return ggml_permute(context, leaf({shape[1], shape[2], shape[0], shape[3]}), 1, 2, 0, 3);
    case Layout::reshaped: return ggml_reshape_4d(context, leaf(shape), shape[0], shape[1], shape[2], shape[3]);
    default: return leaf(shape);
    }
}

Tensor Builder::input(ggml_type type, Shape shape, Layout layout, Fill fill) {
    if (!simplifies) {
        Tensor given = laid_out(*this, type, type, shape, layout, fill);
        // In a model the first is an earlier result, which may be overwritten. The others are weights.
        bool is_result = is_scratch && inputs.size() == 1 && type == GGML_TYPE_F32;
        return is_result ? ggml_cont(context, given) : given;
    }
    // Indices and masks must keep their types.
    bool becomes_floats = fill.kind == Fill::uniform && type != GGML_TYPE_I32;
    return ggml_cont(context, laid_out(*this, type, becomes_floats ? GGML_TYPE_F32 : type, shape, layout, fill));
}
