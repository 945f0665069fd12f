"""What a ggml tree looks like."""
