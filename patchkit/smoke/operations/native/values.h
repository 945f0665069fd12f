// Fills inputs, and compares results.
#pragma once

#include "cases.h"

// The same seed gives the same bytes.
std::vector<char> bytes_for(const Input &input, unsigned seed);
// Some quantizers take seconds to make their tables. Made in the parent, those survive the crash of a child.
void make_tables_in_use();
std::vector<float> read_result(const ggml_tensor *tensor);
// The squared error over the squared size of what was expected. NaN where only `found` is not a number.
double relative_error(const std::vector<float> &expected, const std::vector<float> &found);
