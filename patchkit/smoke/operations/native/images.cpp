// The operations of vision and audio models.

#include "cases.h"

static int stride_along_y(int stride) { return stride == 1 ? 1 : stride + 1; }

static void add_convolutions(ggml_type type, Shape image, int stride) {
    constexpr int SIDE = 3, OUTPUTS = 4;
    // With a stride, the axes also differ in all else, so that a kernel cannot mix them up unseen.
    int height = stride == 1 ? SIDE : 2, stride_y = stride_along_y(stride), padding_y = stride == 1, dilation = stride;
    int channels = image[2];
    Shape kernels = {SIDE, height, channels, OUTPUTS};
    for (int axes : {1, 2}) {
        CASE("IM2COL", type, image, stride, axes) {
            Tensor kernel = b.input(type, axes == 2 ? kernels : Shape(SIDE, image[1], OUTPUTS));
            Tensor x = b.floats(axes == 2 ? image : Shape(image[0], image[1], channels));
            return OP(im2col)(kernel, x, stride, stride_y, 1, axes == 2 && padding_y, dilation, 1, axes == 2, type);
        };
    }
    if (type == GGML_TYPE_F32) {
        ggml_type type_to = GGML_TYPE_F16;  // what ggml_conv_2d asks for, whatever the weights are
        CASE("IM2COL", type, type_to, image, stride) {
            Tensor kernel = b.input(type, kernels);
            return OP(im2col)(kernel, b.floats(image), stride, stride_y, 1, padding_y, dilation, 1, true, type_to);
        };
    }
    for (Layout layout : {Layout::plain, Layout::view}) {
        CASE("IM2COL_3D", type, image, stride, layout) {
            Tensor kernel = b.input(type, {SIDE, height, 2, image[3] * OUTPUTS});
            Tensor x = b.input(GGML_TYPE_F32, image, layout);
            return OP(im2col_3d)(kernel, x, image[3], stride, stride_y, 1, 1, padding_y, 0, dilation, 1, 1, type);
        };
    }
    CASE("CONV_2D", type, image, stride) {
        Tensor kernel = b.input(type, kernels);
        return OP(conv_2d_direct)(kernel, b.floats(image), stride, stride_y, 1, padding_y, dilation, 1);
    };
    CASE("CONV_2D_DW", type, image, stride) {
        Tensor kernel = b.input(type, {SIDE, height, 1, channels});
        return OP(conv_2d_dw_direct)(kernel, b.floats(image), stride, stride_y, 1, padding_y, dilation, 1);
    };
    CASE("CONV_TRANSPOSE_2D", type, image, stride) {
        Tensor x = b.floats({image[0], image[1], channels});
        return OP(conv_transpose_2d_p0)(b.input(type, {SIDE, height, OUTPUTS, channels}), x, stride);
    };
    if (image[0] > 1000) return;  // its kernel takes the square of the width
    CASE("CONV_TRANSPOSE_1D", type, image, stride) {
        return OP(conv_transpose_1d)(b.input(type, {SIDE, OUTPUTS, channels}), b.floats({image[0], channels}), stride,
                                     0, 1);
    };
}

void add_image_cases() {
    // The last two are wider, and higher, than a grid's second axis.
    for (Shape image : {Shape(19, 13, 3, 2), Shape(70000, 3, 2), Shape(5, 70000, 2)}) {
        for (int stride : {1, 2}) {
            for (ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16}) add_convolutions(type, image, stride);
            for (int kind : {GGML_OP_POOL_MAX, GGML_OP_POOL_AVG}) {
                CASE("POOL_2D", image, stride, kind) {
                    int stride_y = stride_along_y(stride);
                    return OP(pool_2d)(b.floats(image), Member{kind}, 3, 4 - stride, stride, stride_y, 1, 2 - stride);
                };
            }
        }
        // Nearest, bilinear and bicubic, and then bilinear with aligned corners and with antialiasing.
        for (int mode : {0, 1, 2, 1 | 1 << 8, 1 | 1 << 9}) {
            for (int width : {1, 7, 38}) {
                CASE("UPSCALE", image, mode, width) {
                    return newer_or_older(
                        [&] { return OP(interpolate)(b.floats(image), width, 26, image[2], image[3], mode); },
                        [&] { return mode ? throw Absent() : OP(upscale)(b.floats(image), 2); });
                };
            }
        }
    }
    for (int stride : {1, 2}) {
        CASE("COL2IM_1D", stride) { return OP(col2im_1d)(b.floats({4 * 3, 37}), stride, 3, 1); };
    }
    for (int size : {32, 321}) {
        CASE("TIMESTEP_EMBEDDING", size) { return OP(timestep_embedding)(b.floats(3, between(0, 50)), size, 10000); };
    }
}
