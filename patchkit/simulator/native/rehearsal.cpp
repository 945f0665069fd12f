// What a program that knows of the simulator may ask of it. It finds these functions with dlsym.

#include <signal.h>

#include "runtime.h"

namespace {

using LaunchListener = void (*)(int kernel, u64 threads, size_t dynamic_bytes);

struct Rehearsal {
    LaunchListener listener = nullptr;
    std::string label;
};

// Unless the whole of a card's memory is mapped for the CPU, such an access crashes.
void on_host_access(int, siginfo_t *details, void *) {
    Buffer buffer;
    if (!find_buffer(details->si_addr, buffer) || !buffer.hidden_by) return;  // another crash: it recurs
    fault("bad access", "the host code", "touches device memory, at " + describe_address(details->si_addr));
}

}  // namespace

// From now on no kernel is compiled or run, and `listener` hears of each launch.
EXPORT void sim_rehearse(LaunchListener listener) {
    the<Rehearsal>().listener = listener;
    struct sigaction handler = {};
    handler.sa_sigaction = on_host_access;
    handler.sa_flags = SA_SIGINFO | SA_RESETHAND;
    sigaction(SIGSEGV, &handler, nullptr);
}

EXPORT void sim_label(const char *label) { the<Rehearsal>().label = label; }

bool is_rehearsal() { return the<Rehearsal>().listener; }
const std::string &current_label() { return the<Rehearsal>().label; }

void note_launch(int kernel, u64 threads, size_t dynamic_bytes) {
    the<Rehearsal>().listener(kernel, threads, dynamic_bytes);
}
