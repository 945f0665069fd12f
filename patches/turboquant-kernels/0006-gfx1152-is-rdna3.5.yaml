description: |
  Count gfx1152 and gfx1153 as RDNA 3.5 in device code, as the host code does.

  Otherwise the two sides choose different tables for a matrix-vector product, which gives NaN.
upstream_status: Fixed in llama.cpp after the pin
needed_while: {absent: ggml/src/ggml-cuda/vendors/hip.h/__gfx1152__}
edits:
  - file: ggml/src/ggml-cuda/vendors/hip.h
    match: defined(__gfx1151__)
    replace: defined(__gfx1151__) || defined(__gfx1152__) || defined(__gfx1153__)
