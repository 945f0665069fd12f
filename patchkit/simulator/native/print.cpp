// printf and assert in kernels. A message is begun, gets its pattern and values piece by piece, and is then printed.

#include <stdio.h>
#include <string.h>

#include <mutex>

#include "runtime.h"

namespace {

// Its pattern and then its values. Strings are kept as pointers: the lane is still in the call that gave them.
using Message = std::vector<u64>;

struct Printed {
    std::mutex lock;
    std::string last;
};

std::string convert(const std::string &conversion, u64 value) {
    if (strchr("aAeEfFgG", conversion.back())) return format(conversion.c_str(), __builtin_bit_cast(double, value));
    if (conversion.back() == 'n' || conversion.find('*') != std::string::npos) return conversion;
    return format(conversion.c_str(), value);
}

void print(Message *message) {
    std::string text;
    size_t next_value = 1;
    for (const char *rest = reinterpret_cast<const char *>(message->front()); *rest;) {
        if (*rest != '%') {
            text += *rest++;
            continue;
        }
        std::string conversion = std::string(rest).substr(0, strcspn(rest + 1, "%aAcdeEfFgGinopsuxX") + 2);
        rest += conversion.size();
        if (conversion == "%%") {
            text += '%';
        } else if (next_value < message->size()) {
            text += convert(conversion, (*message)[next_value++]);
        }
    }
    delete message;
    std::lock_guard held(the<Printed>().lock);
    fputs(text.c_str(), stdout);
    the<Printed>().last = text.substr(0, text.find_last_not_of('\n') + 1);
}

}  // namespace

std::string last_printed() {
    std::lock_guard held(the<Printed>().lock);
    return the<Printed>().last;
}

// These are as LANE in device.cpp, but are called and not inlined.

EXPORT void sim_lane_ockl_printf_begin(Message *&message) { message = new Message; }

EXPORT void sim_lane_ockl_printf_append_string_n(Message *&result, Message *const &message, const u64 &text,
                                                 const u64 & /* length */, const int &is_last) {
    result = message;
    message->push_back(text);
    if (is_last) print(message);
}

EXPORT void sim_lane_ockl_printf_append_args(Message *&result, Message *const &message, const u32 &count, const u64 &a,
                                             const u64 &b, const u64 &c, const u64 &d, const u64 &e, const u64 &f,
                                             const u64 &g, const int &is_last) {
    result = message;
    const u64 values[] = {a, b, c, d, e, f, g};
    message->insert(message->end(), values, values + count);
    if (is_last) print(message);
}

ALIAS(sim_lane_ockl_fprintf_stderr_begin, sim_lane_ockl_printf_begin);
ALIAS(sim_lane_ockl_fprintf_append_string_n, sim_lane_ockl_printf_append_string_n);
ALIAS(sim_lane_ockl_fprintf_append_args, sim_lane_ockl_printf_append_args);
