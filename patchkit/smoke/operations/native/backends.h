// The parts of ggml's interface that have changed since 2024.
#pragma once

#include <dlfcn.h>

#include "cases.h"
#include "ggml-backend.h"

template <class Function> Function *optional_function(const char *name) {
    return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

template <class Graph> std::vector<Tensor> nodes_of(Graph *graph) {
    if constexpr (requires { ggml_graph_nodes(graph); }) {
        return {ggml_graph_nodes(graph), ggml_graph_nodes(graph) + ggml_graph_n_nodes(graph)};
    } else {
        return {graph->nodes, graph->nodes + graph->n_nodes};
    }
}

template <class Graph> void reduce_to(Graph *graph, Tensor node) {
    if constexpr (requires { ggml_graph_add_node(graph, node); }) {
        ggml_graph_clear(graph);
        ggml_graph_add_node(graph, node);
    } else {
        graph->nodes[0] = node;
        graph->n_nodes = 1;
    }
}

// Each case is tiny, so threads would cost more than they gain.
#if __has_include("ggml-cpu.h")

inline void load_backends(const char *folder) {
    auto *load = optional_function<void(const char *)>("ggml_backend_load_all_from_path");
    if (load && !ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) load(folder);
}

inline ggml_backend_t open_cpu() {
    ggml_backend_dev_t device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    ggml_backend_t backend = ggml_backend_dev_init(device, nullptr);
    void *set = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
    if (set) reinterpret_cast<void (*)(ggml_backend_t, int)>(set)(backend, 1);
    return backend;
}

inline ggml_backend_t open_gpu() {
    for (size_t index = 0; index < ggml_backend_dev_count(); index++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        std::string maker = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
        if (maker == "ROCm" || maker == "CUDA") return ggml_backend_dev_init(device, nullptr);
    }
    return nullptr;
}

#else

// Some forks give it more parameters. They are pointers, and null is their default.
extern "C" ggml_backend_t ggml_backend_cuda_init(int device, const void *, const void *);
extern "C" int ggml_backend_cuda_get_device_count();

inline void load_backends(const char *) {}

inline ggml_backend_t open_cpu() {
    ggml_backend_t backend = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(backend, 1);
    return backend;
}

inline ggml_backend_t open_gpu() {
    return ggml_backend_cuda_get_device_count() ? ggml_backend_cuda_init(0, nullptr, nullptr) : nullptr;
}

#endif
