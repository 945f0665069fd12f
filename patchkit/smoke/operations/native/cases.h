// What the files of cases share. They compile against old trees too: a function that one lacks drops its cases.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ggml.h"

using Tensor = ggml_tensor *;

struct Shape {
    int64_t ne[4] = {1, 1, 1, 1};

    Shape(int64_t a, int64_t b = 1, int64_t c = 1, int64_t d = 1) : ne{a, b, c, d} {}
    int64_t operator[](int axis) const { return ne[axis]; }
};

// Of floats. Its bytes cannot be counted in an int.
inline const Shape OVER_2_GIB = {32768, 17000};

// How a tensor lies in memory. A view has wider rows than it uses, and odd ones start at no round address.
enum class Layout { plain, view, odd, permuted, transposed, rotated, reshaped };
constexpr Layout ROW_LAYOUTS[] = {Layout::plain, Layout::view, Layout::odd, Layout::permuted};
constexpr Layout LAYOUTS[] = {Layout::plain,    Layout::view,       Layout::odd,
                              Layout::permuted, Layout::transposed, Layout::rotated};

// What an input is filled with.
struct Fill {
    enum Kind { uniform, shuffled, indices, skewed_indices, mask, window } kind = uniform;
    float low = -1, high = 1;
};

inline Fill between(float low, float high) { return {Fill::uniform, low, high}; }
// No two in a row are equal. Skewed, each row holds 0, as when a router has a favourite expert.
inline Fill indices_below(int count, bool is_skewed = false) {
    return {is_skewed ? Fill::skewed_indices : Fill::indices, 0, float(count)};
}

struct Input {
    Tensor tensor;
    Fill fill;
    ggml_type type;  // its values are rounded to this, even where the tensor holds them as floats
};

// Makes the tensors of one case.
struct Builder {
    ggml_context *context;
    std::vector<Input> inputs;
    bool is_scratch = false;
    bool simplifies = false;

    Tensor input(ggml_type type, Shape shape, Layout layout = Layout::plain, Fill fill = {});
    Tensor floats(Shape shape, Fill fill = {}) { return input(GGML_TYPE_F32, shape, Layout::plain, fill); }
    Tensor integers(Shape shape, Fill fill) { return input(GGML_TYPE_I32, shape, Layout::plain, fill); }
};

struct Case {
    const char *operation;
    std::string parameters;
    std::function<Tensor(Builder &)> build;

    // Its tensors lie among the results of a graph: padding is not cleared, and a result may overwrite its source.
    bool is_scratch() const { return parameters.ends_with("values=scratch"); }
};

std::vector<Case> &all_cases();
// Those of the library, a fork's own included.
const std::vector<ggml_type> &all_types();
const std::vector<ggml_type> &float_types();

std::string text_of(ggml_type type);
std::string text_of(Layout layout);
std::string text_of(const Shape &shape);
inline std::string text_of(const char *text) { return text; }
inline std::string text_of(int64_t number) { return std::to_string(number); }
// `names` are the variables as they were written, with commas between.
std::string describe(const char *names, std::initializer_list<std::string> values);

struct NewCase {
    const char *operation;
    std::string parameters;

    template <class... Values> NewCase(const char *operation, const char *names, const Values &...values)
        : operation(operation), parameters(describe(names, {text_of(values)...})) {}
    void operator=(std::function<Tensor(Builder &)> build);
};

// CASE("ADD", type, shape) { return ...; }; adds a case that is described by those variables and their values.
#define CASE(operation, ...) NewCase(operation, #__VA_ARGS__, __VA_ARGS__) = [=](Builder &b)->Tensor

struct Absent {};

// OP(add)(x, y) is ggml_add(context, x, y). Where the tree has no such function, or other parameters, it throws.
#define OP(name)                                                                                                       \
    [&b](auto... arguments) -> Tensor {                                                                                \
        if constexpr (requires { ggml_##name(b.context, arguments...); }) {                                            \
            return ggml_##name(b.context, arguments...);                                                               \
        }                                                                                                              \
        throw Absent();                                                                                                \
    }

// The same for a function that changes a tensor.
#define SET(name)                                                                                                      \
    [](auto... arguments) {                                                                                            \
        if constexpr (requires { ggml_##name(arguments...); }) {                                                       \
            return ggml_##name(arguments...);                                                                          \
        }                                                                                                              \
        throw Absent();                                                                                                \
    }

// For a function that has changed its parameters.
template <class Newer, class Older> Tensor newer_or_older(Newer newer, Older older) {
    try {
        return newer();
    } catch (Absent) {
        return older();
    }
}

// A member of an enumeration that some trees do not have.
struct Member {
    int number;
    template <class Enumeration> operator Enumeration() const { return Enumeration(number); }
};

Tensor chosen_experts(Builder &b, int experts, int used, int batch, bool is_skewed);

void add_attention_cases();
void add_element_cases();
void add_fork_cases();
void add_image_cases();
void add_movement_cases();
void add_product_cases();
void add_recurrent_cases();
void add_row_cases();
