// One case, on one back end.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "backends.h"
#include "ggml-alloc.h"
#include "values.h"

enum class Form {
    as_in_a_model,  // the tensors of a scratch case share their memory
    apart,          // each tensor has its own
    simplified,     // besides, the inputs have their values as contiguous floats, and no operations are fused
};

class Instance {
public:
    Instance(const Case &what, std::vector<char> &memory, Form form) : form(form) {
        constexpr size_t MOST_NODES = 128;
        builder.context = ggml_init({memory.size(), memory.data(), true});
        builder.is_scratch = what.is_scratch();
        builder.simplifies = form == Form::simplified;
        try {
            result = what.build(builder);
        } catch (Absent) {
            return;
        }
        graph = ggml_new_graph_custom(builder.context, MOST_NODES, false);
        ggml_build_forward_expand(graph, result);
    }

    ~Instance() {
        if (buffer) ggml_backend_buffer_free(buffer);
        if (allocator) ggml_gallocr_free(allocator);
        ggml_free(builder.context);
    }

    bool is_claimed_by(ggml_backend_t backend) const {
        if (!result) return false;
        for (Tensor node : nodes_of(graph)) {
            if (!is_only_a_view(node) && !ggml_backend_supports_op(backend, node)) return false;
        }
        return true;
    }

    bool has_quantized_input() const {
        return std::ranges::any_of(builder.inputs, [](const Input &input) { return ggml_is_quantized(input.type); });
    }

    // About how many multiplications and moves it takes.
    double work() const {
        double total = 0;
        for (const Input &input : builder.inputs) total += ggml_nelements(input.tensor);
        for (Tensor node : nodes_of(graph)) {
            double elements = is_only_a_view(node) ? 0 : ggml_nelements(node);
            if (node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID) elements *= node->src[0]->ne[0] / 16.0;
            if (!strcmp(ggml_op_name(node->op), "FLASH_ATTN_EXT")) elements *= node->src[1]->ne[1] / 8.0;
            total += elements;
        }
        return total;
    }

    bool allocate(ggml_backend_t backend) {
        if (!builder.is_scratch || form != Form::as_in_a_model) {
            buffer = ggml_backend_alloc_ctx_tensors(builder.context, backend);
            // Older trees leave the error of a failed allocation standing, for the next case to meet.
            if (auto *forget = optional_function<int()>("hipGetLastError"); forget && !buffer) forget();
            return buffer;
        }
        for (const Input &input : builder.inputs) {
            ggml_set_input(input.tensor);
            ggml_set_output(input.tensor);  // nothing may take its place
        }
        ggml_set_output(result);
        allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
        return ggml_gallocr_alloc_graph(allocator, graph);
    }

    // Host code reads the indices of experts back, so even a rehearsal needs those.
    void fill(bool only_indices) {
        bool sets_rows = !strcmp(ggml_op_name(result->op), "SET_ROWS");
        unsigned seed = 0;
        for (const Input &input : builder.inputs) {
            seed++;
            if (!input.tensor->data) continue;  // it only lends its shape
            if (only_indices && (input.type != GGML_TYPE_I32 || sets_rows)) continue;
            std::vector<char> bytes = bytes_for(input, seed);
            ggml_backend_tensor_set(input.tensor, bytes.data(), 0, ggml_nbytes(input.tensor));
        }
    }

    void compute(ggml_backend_t backend) {
        if (form != Form::simplified) return compute_graph(backend);
        for (Tensor node : nodes_of(graph)) {
            reduce_to(graph, node);
            compute_graph(backend);
        }
    }

    Tensor result = nullptr;

private:
    void compute_graph(ggml_backend_t backend) {
        if (ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS) return;
        fputs("error: the back end reports that the computation failed\n", stderr);
        abort();
    }

    static bool is_only_a_view(Tensor node) {
        return node->op == GGML_OP_VIEW || node->op == GGML_OP_PERMUTE || node->op == GGML_OP_TRANSPOSE ||
               node->op == GGML_OP_RESHAPE;
    }

    Form form;
    Builder builder;
    ggml_cgraph *graph = nullptr;
    ggml_backend_buffer_t buffer = nullptr;
    ggml_gallocr_t allocator = nullptr;
};
