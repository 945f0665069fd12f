#include "values.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>

#include "ggml-backend.h"

namespace {

// A template, as older trees have the other function.
template <class Type> auto decoder_of(Type type) {
    if constexpr (requires { ggml_get_type_traits(type); }) {
        return ggml_get_type_traits(type)->to_float;
    } else {
        return ggml_internal_get_type_traits(type).to_float;
    }
}

// ik_llama.cpp gives it one more parameter.
template <class... Arguments> void encode(Arguments... arguments) {
    if constexpr (requires { ggml_quantize_chunk(arguments...); }) {
        ggml_quantize_chunk(arguments...);
    } else {
        ggml_quantize_chunk(arguments..., nullptr);
    }
}

void fill_row(float *row, int64_t length, int64_t number, const Fill &fill, std::minstd_rand &random) {
    std::uniform_real_distribution<float> uniform(fill.low, fill.high);
    if (fill.kind == Fill::uniform) {
        std::generate(row, row + length, [&] { return uniform(random); });
    } else if (fill.kind == Fill::shuffled) {
        for (int64_t index = 0; index < length; index++)
            row[index] = fill.low + (fill.high - fill.low) * index / length;
        std::shuffle(row, row + length, random);
    } else if (fill.kind == Fill::mask || fill.kind == Fill::window) {
        // Causal, with the unused end that a cache has, and some positions of other sequences.
        // ik_llama.cpp's CPU kernel judges a tile by its first position in the last row, so that one stays visible.
        constexpr int SMALLEST_TILE = 16;
        int64_t visible = length * 5 / 8 + std::min<int64_t>(number, 63);
        for (int64_t index = 0; index < length; index++) {
            bool is_of_another = index % SMALLEST_TILE && random() % 8 == 0;
            row[index] = index > visible || is_of_another ? -INFINITY : uniform(random);
        }
        if (fill.kind == Fill::window) std::fill_n(row, length / 2 + number % 8, -INFINITY);
    } else {
        std::vector<float> choices(size_t(fill.high));
        std::iota(choices.begin(), choices.end(), 0);
        std::shuffle(choices.begin() + (fill.kind == Fill::skewed_indices), choices.end(), random);
        std::copy_n(choices.begin(), length, row);
    }
}

// Some quantizers search, and take milliseconds for a row. So a large matrix repeats its rows, with a long period.
constexpr int64_t MOST_QUANTIZED_ROWS = 208;

// Their quantizers take up to ten seconds to make their tables, and any bits are a valid block of theirs.
bool is_lattice(ggml_type type) {
    for (const char *name : {"iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"}) {
        if (!strcmp(ggml_type_name(type), name)) return true;
    }
    return false;
}

// Each block is drawn until its scale is about that of the other inputs.
void draw_blocks(ggml_type type, std::vector<char> &bytes, std::minstd_rand &random) {
    std::vector<float> decoded(ggml_blck_size(type));
    auto is_moderate = [](float value) { return fabsf(value) < 4; };
    auto is_small = [](float value) { return fabsf(value) < 0.1; };
    for (char *block = bytes.data(); block < bytes.data() + bytes.size(); block += ggml_type_size(type)) {
        do {
            std::generate_n(block, ggml_type_size(type), [&] { return char(random() >> 8); });
            decoder_of(type)(block, decoded.data(), decoded.size());
        } while (!std::ranges::all_of(decoded, is_moderate) || std::ranges::all_of(decoded, is_small));
    }
}

// For each type, whether its quantizer has been slow. The parent process shares it.
bool *const is_slow = static_cast<bool *>(
    mmap(nullptr, GGML_TYPE_COUNT * sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));

void quantize(ggml_type type, const std::vector<float> &values, int64_t length, std::vector<char> &bytes) {
    int64_t rows = std::min<int64_t>(values.size() / length, MOST_QUANTIZED_ROWS);
    std::vector<float> importance(length, 1);
    bool needs_importance = ggml_quantize_requires_imatrix(type);
    // A fork's tables may take longer to make than a case is given, and a child that is stopped loses them.
    unsigned seconds_left = alarm(0);
    clock_t start = clock();
    ggml_quantize_init(type);
    alarm(seconds_left);
    encode(type, values.data(), bytes.data(), 0, rows, length, needs_importance ? importance.data() : nullptr);
    if (clock() - start > CLOCKS_PER_SEC / 4) is_slow[type] = true;
    size_t done = rows * ggml_row_size(type, length);
    for (size_t index = done; index < bytes.size(); index++) bytes[index] = bytes[index - done];
}

template <class Number> void convert(const std::vector<float> &values, std::vector<char> &bytes) {
    std::copy(values.begin(), values.end(), reinterpret_cast<Number *>(bytes.data()));
}

std::vector<char> encoded(const ggml_tensor *tensor, ggml_type type, const Fill &fill, unsigned seed) {
    std::minstd_rand random(seed * 7919 + 1);
    int64_t length = tensor->ne[0], rows = ggml_nrows(tensor);
    if (ggml_is_quantized(type)) rows = std::min(rows, MOST_QUANTIZED_ROWS);
    std::vector<float> values(length * rows);
    for (int64_t row = 0; row < rows; row++) fill_row(&values[row * length], length, row % tensor->ne[1], fill, random);
    std::vector<char> bytes(ggml_nrows(tensor) * ggml_row_size(type, length));
    if (type == GGML_TYPE_I32) {
        convert<int32_t>(values, bytes);
    } else if (type == GGML_TYPE_I64) {
        convert<int64_t>(values, bytes);
    } else if (is_lattice(type)) {
        draw_blocks(type, bytes, random);
    } else if (ggml_is_quantized(type)) {
        quantize(type, values, length, bytes);
    } else {
        encode(type, values.data(), bytes.data(), 0, rows, length, nullptr);
    }
    return bytes;
}

// Quantizing takes longer than most cases do, and a type's cases share their weights.
std::vector<char> encoded_once(const Input &input, unsigned seed) {
    using Key = std::tuple<ggml_type, int64_t, int64_t, float, float, unsigned>;
    static std::map<Key, std::vector<char>> known;
    if (!ggml_is_quantized(input.type)) return encoded(input.tensor, input.type, input.fill, seed);
    Key key = {input.type, input.tensor->ne[0], ggml_nrows(input.tensor), input.fill.low, input.fill.high, seed};
    std::vector<char> &bytes = known[key];
    if (bytes.empty()) bytes = encoded(input.tensor, input.type, input.fill, seed);
    return bytes;
}

}  // namespace

std::vector<char> bytes_for(const Input &input, unsigned seed) {
    std::vector<char> bytes = encoded_once(input, seed);
    if (input.tensor->type == input.type) return bytes;
    std::vector<char> decoded(ggml_nbytes(input.tensor));
    int64_t length = input.tensor->ne[0];
    for (int64_t row = 0; row < ggml_nrows(input.tensor); row++) {
        float *to = reinterpret_cast<float *>(decoded.data()) + row * length;
        decoder_of(input.type)(&bytes[row * ggml_row_size(input.type, length)], to, length);
    }
    return decoded;
}

void make_tables_in_use() {
    static bool is_made[GGML_TYPE_COUNT];
    for (ggml_type type : all_types()) {
        if (!is_slow[type] || std::exchange(is_made[type], true)) continue;
        // A crash here would end the whole run. So the shape suits any type, and the result has room to spare.
        constexpr int64_t LENGTH = 256, ROWS = 16;
        std::minstd_rand random;
        std::vector<float> values(LENGTH * ROWS);
        fill_row(values.data(), values.size(), 0, Fill(), random);
        std::vector<char> bytes(values.size() * sizeof(float));
        quantize(type, values, LENGTH, bytes);
    }
}

std::vector<float> read_result(const ggml_tensor *tensor) {
    std::vector<char> bytes(ggml_nbytes(tensor));
    ggml_backend_tensor_get(tensor, bytes.data(), 0, bytes.size());
    int64_t length = tensor->ne[0];
    std::vector<float> values(ggml_nelements(tensor));
    for (int64_t number = 0; number < ggml_nrows(tensor); number++) {
        int64_t plane = number / tensor->ne[1];
        const char *row = &bytes[number % tensor->ne[1] * tensor->nb[1] + plane % tensor->ne[2] * tensor->nb[2] +
                                 plane / tensor->ne[2] * tensor->nb[3]];
        float *to = &values[number * length];
        if (tensor->type == GGML_TYPE_F32) {
            for (int64_t index = 0; index < length; index++)
                memcpy(to + index, row + index * tensor->nb[0], sizeof *to);
        } else if (tensor->type == GGML_TYPE_I32) {
            std::copy_n(reinterpret_cast<const int32_t *>(row), length, to);
        } else if (tensor->type == GGML_TYPE_I64) {
            std::copy_n(reinterpret_cast<const int64_t *>(row), length, to);
        } else {
            decoder_of(tensor->type)(row, to, length);
        }
        if (!strcmp(ggml_op_name(tensor->op), "TOP_K")) std::sort(to, to + length);  // it promises no order
    }
    return values;
}

double relative_error(const std::vector<float> &expected, const std::vector<float> &found) {
    // Some kernels take the lowest float for minus infinity.
    auto is_endless = [](float value) { return fabsf(value) > 1e37; };
    double error = 0, size = 0;
    for (size_t index = 0; index < expected.size(); index++) {
        double wanted = expected[index], got = found[index];
        if (isnan(wanted) || (is_endless(wanted) && is_endless(got) && wanted * got > 0)) continue;
        if (is_endless(wanted) || !isfinite(got)) return NAN;
        error += (wanted - got) * (wanted - got);
        size += wanted * wanted;
    }
    // Where all should be zero, as the norm of one value, rounding is not held against it.
    return error / std::max(size, 1e-6 * expected.size());
}
