enable_language(CUDA)

file(GLOB TOY_SOURCES "*.cu")
add_library(ggml-cuda SHARED ${TOY_SOURCES})
