// Preloaded into a llama.cpp tool, it writes the result of every operation to the file in PATCHKIT_TRACE.
// Each is a line "name, operation, the first source's type, shape" with tabs between, and then its floats.
#include "ggml-backend.h"
#include "ggml.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

// A bool, or in ik_llama.cpp an int.
using Answer = decltype(ggml_backend_sched_eval_callback()(nullptr, false, nullptr));

static Answer observe(ggml_tensor * node, bool is_question, void *) {
    const bool is_view = node->op == GGML_OP_VIEW || node->op == GGML_OP_RESHAPE || node->op == GGML_OP_PERMUTE ||
                         node->op == GGML_OP_TRANSPOSE;
    if (is_question) {
        return node->type == GGML_TYPE_F32 && !is_view && ggml_is_contiguous(node);
    }
    static FILE * trace = fopen(getenv("PATCHKIT_TRACE"), "wb");
    std::vector<float> values(ggml_nelements(node));
    ggml_backend_tensor_get(node, values.data(), 0, ggml_nbytes(node));
    fprintf(trace, "%s\t%s\t%s\t%ldx%ldx%ldx%ld\n", node->name, ggml_op_desc(node),
            node->src[0] ? ggml_type_name(node->src[0]->type) : "", node->ne[0], node->ne[1], node->ne[2], node->ne[3]);
    fwrite(values.data(), sizeof(float), values.size(), trace);
    fflush(trace);
    return true;
}

// llama.cpp sets its own callback, which is none, for each graph.
void ggml_backend_sched_set_eval_callback(ggml_backend_sched_t scheduler, ggml_backend_sched_eval_callback, void *) {
    const auto set = (decltype(&ggml_backend_sched_set_eval_callback)) dlsym(RTLD_NEXT, __func__);
    set(scheduler, observe, nullptr);
}
