// The threads that blocks and matrix products are spread over.

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime.h"

namespace {

class Workers {
public:
    Workers() {
        for (int worker = 1; worker < card().workers; worker++) std::thread(&Workers::serve, this, worker).detach();
    }

    void run(int count, const std::function<void(int)> &work) {
        std::lock_guard one_job_at_a_time(turn);
        std::unique_lock held(lock);
        job = &work;
        wanted = count - 1;
        held.unlock();
        for (int helper = 1; helper < count; helper++) has_job.notify_one();
        work(0);
        held.lock();
        wanted = 0;  // the work is shared out as it goes, so a helper that is not awake yet has nothing left to do
        is_idle.wait(held, [&] { return busy == 0; });
    }

private:
    void serve(int worker) {
        std::unique_lock held(lock);
        while (true) {
            has_job.wait(held, [&] { return wanted > 0; });
            wanted--;
            busy++;
            held.unlock();
            (*job)(worker);
            held.lock();
            if (--busy == 0) is_idle.notify_one();
        }
    }

    std::mutex turn, lock;
    std::condition_variable has_job, is_idle;
    const std::function<void(int)> *job = nullptr;
    int wanted = 0, busy = 0;
};

}  // namespace

void on_workers(u64 count, const std::function<void(int)> &work) {
    the<Workers>().run(std::min<u64>(count, card().workers), work);
}
