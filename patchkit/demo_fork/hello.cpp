#include <cstdio>

int main(int count, char ** arguments) {
    for (int i = 1; i < count; i++) {
        std::printf("hello, %s\n", arguments[i]);
    }
    return 0;
}
