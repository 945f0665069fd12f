# A toy with the shape of a llama.cpp fork, for `patchkit demo` and the tests.
cmake_minimum_required(VERSION 3.21)
project(toy CXX)

option(GGML_HIP  "build for AMD GPUs"    OFF)
option(GGML_CUDA "build for NVIDIA GPUs" OFF)

add_executable(toy-hello hello.cpp)
add_subdirectory(ggml/src)
