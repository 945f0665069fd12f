// Usage: operations MODE LIBRARIES RECORDS [NUMBERS]. program.py reads the records, and describes the modes.
//
// ggml aborts on what it cannot do, so the cases run in a child process, and a new one takes over after each crash.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <map>
#include <numeric>
#include <sstream>
#include <utility>

#include "backends.h"
#include "instance.h"
#include "values.h"

namespace {

// ggml captures a graph at the second of two equal runs, and replays it at the third.
constexpr int RUNS_TO_REPLAY = 3;
constexpr int NO_GPU = 3;

// Shared with the child, so that the parent can tell what it died of.
struct Progress {
    size_t position;
    char step[16];
    double work;
    char error[32];          // against the CPU, while a second opinion is sought
    size_t refused = SIZE_MAX;  // the position of the last case that the CPU crashed on
};

Progress *progress;
FILE *records;
std::map<int, std::pair<uint64_t, size_t>> launches;

// A case that the CPU cannot finish is one that it refuses. The GPU's step may wait for a kernel to be compiled.
void begin_step(const char *step) {
    constexpr int MOST_SECONDS_ON_THE_CPU = 10;
    strcpy(progress->step, step);
    bool is_on_cpu = !strcmp(step, "cpu") || !strcmp(step, "simplified");
    alarm(is_on_cpu ? MOST_SECONDS_ON_THE_CPU : 0);
}

void on_launch(int kernel, uint64_t threads, size_t local_bytes) {
    auto &most = launches[kernel];
    most = {std::max(most.first, threads), std::max(most.second, local_bytes)};
}

struct Run {
    std::string mode;
    const char *libraries;
    std::vector<size_t> numbers;
    double doubtful_error = atof(getenv("PATCHKIT_DOUBTFUL_ERROR"));
    time_t deadline = 0;  // no case is begun after it
    ggml_backend_t gpu = nullptr, cpu = nullptr;
    const char *last_unclaimed = nullptr;
    std::vector<char> memory = std::vector<char>(1 << 20);

    void need_cpu() {
        begin_step("start");
        if (cpu) return;
        load_backends(libraries);
        cpu = open_cpu();
    }

    // As late as can be: a real driver is slow to start, and a case that crashes is often followed by another.
    void need_gpu() {
        begin_step("start");
        if (!gpu && !(gpu = open_gpu())) _exit(NO_GPU);
    }

    // Cases lie at the same addresses, so some trees would replay the graph of the case before.
    void close_gpu() {
        begin_step("gpu");
        if (gpu) ggml_backend_free(std::exchange(gpu, nullptr));
    }

    void record(const char *outcome, const std::string &detail) const {
        size_t number = numbers[progress->position];
        const Case &what = all_cases()[number];
        fprintf(records, "%zu\t%s\t%s\t%.0f\t%s\t%s\n", number, what.operation, what.parameters.c_str(), progress->work,
                outcome, detail.c_str());
        fflush(records);
    }

    void claim_or_rehearse(const Case &what) {
        Instance instance(what, memory, Form::as_in_a_model);
        if (!instance.result) return;
        need_gpu();
        begin_step("gpu");
        if (!instance.is_claimed_by(gpu)) {
            // One record shows that the operation's cases fit this tree.
            if (std::exchange(last_unclaimed, what.operation) != what.operation) record("unclaimed", "");
            return;
        }
        progress->work = instance.work();
        if (mode == "claims") return record("claimed", "");
        if (!instance.allocate(gpu)) return;
        instance.fill(true);
        launches.clear();
        for (int run = 0; run < RUNS_TO_REPLAY; run++) instance.compute(gpu);
        std::string text;
        for (auto &[kernel, most] : launches) {
            text += std::to_string(kernel) + ":" + std::to_string(most.first) + ":" + std::to_string(most.second) + " ";
        }
        record("claimed", text);
    }

    std::vector<float> result_of(const Case &what, Form form, int runs = 1) {
        ggml_backend_t backend = form == Form::as_in_a_model ? gpu : cpu;
        Instance instance(what, memory, form);
        if (form != Form::simplified) begin_step(backend == cpu ? "cpu" : "gpu");
        if (!instance.is_claimed_by(backend) || !instance.allocate(backend)) return {};
        for (int run = 0; run < runs; run++) {
            instance.fill(false);
            instance.compute(backend);
        }
        return read_result(instance.result);
    }

    // Blocks that run on several threads show a race only by chance, and a verdict should be the same each time.
    std::vector<int> block_orders(const Case &what) {
        constexpr int FORWARD = 1, BACKWARD = -1, ON_ALL_THREADS = 0;
        constexpr double MOST_WORK_FOR_ONE_THREAD = 150'000;
        if (what.is_scratch()) return {FORWARD, BACKWARD};
        if (Instance(what, memory, Form::apart).work() > MOST_WORK_FOR_ONE_THREAD) return {ON_ALL_THREADS};
        // A case keeps its words, but not its number, when a tree gains a type.
        return {std::accumulate(what.parameters.begin(), what.parameters.end(), 0) % 2 ? FORWARD : BACKWARD};
    }

    // Of two orders, the worse counts.
    std::vector<float> result_on_gpu(const Case &what, const std::vector<float> &expected) {
        static auto *order_blocks = optional_function<void(int)>("sim_order_blocks");
        if (!order_blocks) return result_of(what, Form::as_in_a_model, mode == "replayed" ? RUNS_TO_REPLAY : 1);
        std::vector<float> found;
        for (int order : block_orders(what)) {
            order_blocks(order);
            std::vector<float> next = result_of(what, Form::as_in_a_model);
            double error = found.empty() ? NAN : relative_error(expected, next);
            if (std::isnan(error) || error > relative_error(expected, found)) found = next;
        }
        order_blocks(0);
        return found;
    }

    // As a line of its own. Where this error is small, the other comes from a race that a card may get away with.
    std::string error_in_step(const Case &what, const std::vector<float> &expected) {
        static auto *keep_in_step = optional_function<void(bool)>("sim_keep_in_step");
        if (!what.is_scratch() || !keep_in_step) return "";
        keep_in_step(true);
        std::ostringstream line;
        line << "\x1f" << relative_error(expected, result_of(what, Form::as_in_a_model));
        keep_in_step(false);
        return line.str();
    }

    // A GPU has some operations for more types and layouts than the CPU. With quantized ones, they may make no sense.
    std::vector<float> result_on_cpu(const Case &what) {
        if (progress->refused != progress->position) return result_of(what, Form::apart);
        begin_step("cpu");
        if (Instance(what, memory, Form::apart).has_quantized_input()) return {};
        return result_of(what, Form::simplified);
    }

    void compare(const Case &what) {
        std::vector<float> expected = result_on_cpu(what);
        if (expected.empty()) return record("cpu", "");
        if (mode == "reference") return record("computed", "");
        if (mode == "replayed") close_gpu();
        need_gpu();
        begin_step("gpu");
        std::vector<float> found = result_on_gpu(what, expected);
        if (found.empty()) return record("unclaimed", "");
        double error = relative_error(expected, found);
        snprintf(progress->error, sizeof progress->error, "%g", error);
        std::ostringstream errors;
        errors << progress->error;
        if (!(error <= doubtful_error)) {
            // A fork's CPU kernels have faults too, but hardly ever for contiguous floats.
            begin_step("simplified");
            if (std::vector<float> simple = result_of(what, Form::simplified); simple.size() == found.size()) {
                errors << " " << relative_error(simple, found);
                expected = simple;
            }
            errors << error_in_step(what, expected);
        }
        record("compared", errors.str());
    }

    [[noreturn]] void run_the_rest() {
        need_cpu();
        auto *label = optional_function<void(const char *)>("sim_label");
        for (; progress->position < numbers.size(); progress->position++) {
            if (deadline && time(nullptr) > deadline) break;
            if (lseek(STDERR_FILENO, 0, SEEK_END) > 0 && ftruncate(STDERR_FILENO, 0)) abort();
            size_t number = numbers[progress->position];
            if (label) label(std::to_string(number).c_str());
            begin_step("build");
            if (mode == "claims" || mode == "dispatch") {
                claim_or_rehearse(all_cases()[number]);
            } else {
                compare(all_cases()[number]);
            }
        }
        progress->position = numbers.size();
        _exit(0);
    }
};

// On one line, with the character 31 in place of each line break.
std::string last_words(int log) {
    char text[4096];
    off_t size = lseek(log, 0, SEEK_END);
    std::string words(text,
                      std::max<ssize_t>(0, pread(log, text, sizeof text, std::max<off_t>(0, size - sizeof text))));
    std::replace(words.begin(), words.end(), '\n', '\x1f');
    std::replace_if(words.begin(), words.end(), [](char c) { return c == '\t' || c == '\r'; }, ' ');
    return words;
}

bool has_words(const Case &what, const char *wanted) {
    std::string own = std::string(" ") + what.operation + " " + what.parameters + " ";
    std::istringstream words(wanted);
    for (std::string word; words >> word;) {
        if (own.find(" " + word + " ") == std::string::npos) return false;
    }
    return true;
}

void write_beside(const char *path, const char *suffix, const std::function<void(FILE *)> &write) {
    FILE *file = fopen((std::string(path) + suffix).c_str(), "w");
    write(file);
    fclose(file);
}

}  // namespace

int main(int count, char **words) {
    if (count < 4) return 2;
    // An abort must be cheap: no core file, and no debugger for ggml to find.
    rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    setenv("PATH", "/dev/null", 1);
    // The turboquant forks would turn such weights into Q8_0 on loading. The models take that way.
    setenv("GGML_TQ_NATIVE", "1", 0);
    ggml_free(ggml_init({1 << 16, nullptr, true}));  // older releases fill their tables here
    for (auto add : {add_product_cases, add_attention_cases, add_row_cases, add_element_cases, add_movement_cases,
                     add_recurrent_cases, add_image_cases, add_fork_cases}) {
        add();
    }
    Run run = {words[1], words[2], std::vector<size_t>(all_cases().size())};
    std::iota(run.numbers.begin(), run.numbers.end(), 0);
    if (count > 4) {
        std::ifstream chosen(words[4]);
        run.numbers.assign(std::istream_iterator<size_t>(chosen), {});
    }
    if (const char *wanted = getenv("PATCHKIT_CASE"); wanted && *wanted) {
        std::erase_if(run.numbers, [&](size_t number) { return !has_words(all_cases()[number], wanted); });
    }
    if (const char *seconds = getenv("PATCHKIT_SECONDS")) run.deadline = time(nullptr) + atol(seconds);
    records = fopen(words[3], "a");
    progress = new (mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Progress;
    write_beside(words[3], ".operations", [](FILE *file) {
        for (int number = 0; number < GGML_OP_COUNT; number++) fprintf(file, "%s ", ggml_op_name(ggml_op(number)));
    });
    if (run.mode == "dispatch") {
        // A rehearsal starts no thread, so each child can go on from here. A real driver would not survive a fork.
        optional_function<void(decltype(on_launch) *)>("sim_rehearse")(on_launch);
        run.need_cpu();
        run.need_gpu();
        write_beside(words[3], ".catalogue", optional_function<void(FILE *)>("sim_write_catalogue"));
    }
    int log = memfd_create("log", 0);
    fcntl(log, F_SETFL, O_APPEND);
    for (; progress->position < run.numbers.size(); progress->position++) {
        make_tables_in_use();
        fflush(nullptr);
        if (fork() == 0) {
            dup2(log, STDOUT_FILENO);
            dup2(log, STDERR_FILENO);
            run.run_the_rest();
        }
        int status;
        wait(&status);
        if (progress->position == run.numbers.size()) break;
        if (!strcmp(progress->step, "start")) {
            puts(last_words(log).c_str());
            return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
        }
        if (!strcmp(progress->step, "simplified")) {
            run.record("compared", progress->error);
            continue;
        }
        bool is_refused = run.mode != "reference" && !strcmp(progress->step, "cpu");
        if (is_refused && std::exchange(progress->refused, progress->position) != progress->position) {
            progress->position--;  // it gets a second try
            continue;
        }
        std::string ending = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "Stopped";
        run.record(progress->step, ending + "\x1f" + last_words(log));
    }
}
