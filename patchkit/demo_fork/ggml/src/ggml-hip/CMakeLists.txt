enable_language(HIP)
find_package(hip REQUIRED)

file(GLOB TOY_SOURCES "../ggml-cuda/*.cu")
add_compile_definitions(GGML_USE_HIP)
add_library(ggml-hip SHARED ${TOY_SOURCES})
set_source_files_properties(${TOY_SOURCES} PROPERTIES LANGUAGE HIP)
target_link_libraries(ggml-hip PRIVATE hip::host)
target_link_options(ggml-hip PRIVATE "LINKER:--no-undefined")
