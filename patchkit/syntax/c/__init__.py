"""C++ and CUDA text: tokens, definitions and preprocessor conditions."""
