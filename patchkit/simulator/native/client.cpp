// The line to patchkit, which describes the card, compiles kernels and hears of faults. server.py is the other end.

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime.h"

// No tool of llama.cpp exits with it.
constexpr int STOPPED_BY_SIMULATOR = 86;

[[noreturn]] static void stop(const std::string &reason) {
    fflush(stdout);
    dprintf(STDERR_FILENO, "simulator: %s\n", reason.c_str());
    _exit(STOPPED_BY_SIMULATOR);
}

static const char *setting(const char *name) {
    std::string variable = std::string("PATCHKIT_SIMULATOR_") + name;
    const char *value = getenv(variable.c_str());
    if (!value) stop(variable + " is not set");
    return value;
}

const Card &card() {
    static const Card *card = new Card{
        .target = setting("TARGET"),
        .wave_size = atoi(setting("WAVE_SIZE")),
        .devices = atoi(setting("DEVICES")),
        .peer_access = atoi(setting("PEER_ACCESS")) != 0,
        .is_integrated = atoi(setting("INTEGRATED")) != 0,
        .is_in_step = getenv("PATCHKIT_SIMULATOR_IN_STEP") != nullptr,
        .workers = atoi(setting("WORKERS")),
        .patience = atof(setting("PATIENCE")),
    };
    return *card;
}

std::string format(const char *pattern, ...) {
    char text[1024];
    va_list values;
    va_start(values, pattern);
    vsnprintf(text, sizeof text, pattern, values);
    va_end(values);
    return text;
}

static int connect_to_patchkit() {
    // A socket's path may have only 107 bytes, so its folder is reached through a descriptor.
    int folder = open(setting("FOLDER"), O_PATH | O_CLOEXEC);
    sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(line, reinterpret_cast<sockaddr *>(&address), sizeof address)) stop("patchkit does not answer");
    close(folder);
    return line;
}

// One connection carries one message and its answer. Its fields each end in a zero byte, and the label comes first.
static std::string exchange(const std::vector<std::string> &fields) {
    int line = connect_to_patchkit();
    dprintf(line, "%s%c", current_label().c_str(), 0);
    for (const std::string &field : fields) dprintf(line, "%s%c", field.c_str(), 0);
    shutdown(line, SHUT_WR);
    std::string answer;
    char piece[4096];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(line, piece, sizeof piece))) > 0;) answer.append(piece, size);
    close(line);
    return answer;
}

std::string ask(const std::vector<std::string> &fields) {
    std::string answer = exchange(fields);
    if (answer.empty()) stop("no code for " + fields[1]);
    return answer;
}

void tell(const std::vector<std::string> &fields) { exchange(fields); }

void fault(const char *kind, const std::string &kernel, const std::string &problem) {
    exchange({"fault", kind, kernel, problem});
    stop(kernel + " " + problem);
}

void sim_lack(const char *what) {
    exchange({"lack", what});
    stop(std::string("lacks ") + what);
}
