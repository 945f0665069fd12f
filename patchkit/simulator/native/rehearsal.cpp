// What a program that knows of the simulator may ask of it. It finds these functions with dlsym.

#include "runtime.h"

namespace {

using LaunchListener = void (*)(int kernel, u64 threads, size_t dynamic_bytes);

struct Rehearsal {
    LaunchListener listener = nullptr;
    std::string label;
};

}  // namespace

// From now on no kernel is compiled or run, and `listener` hears of each launch.
EXPORT void sim_rehearse(LaunchListener listener) { the<Rehearsal>().listener = listener; }
EXPORT void sim_label(const char *label) { the<Rehearsal>().label = label; }

bool is_rehearsal() { return the<Rehearsal>().listener; }
const std::string &current_label() { return the<Rehearsal>().label; }

void note_launch(int kernel, u64 threads, size_t dynamic_bytes) {
    the<Rehearsal>().listener(kernel, threads, dynamic_bytes);
}
