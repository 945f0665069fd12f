// Fills inputs, and compares results.
#pragma once

#include "cases.h"

// The same seed gives the same bytes.
std::vector<char> bytes_for(const Input &input, unsigned seed);
std::vector<float> read_result(const ggml_tensor *tensor);
// The squared error over the squared size of what was expected. NaN where only `found` is not a number.
double relative_error(const std::vector<float> &expected, const std::vector<float> &found);
