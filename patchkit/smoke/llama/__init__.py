"""How llama.cpp's tools are driven, and their results judged."""
