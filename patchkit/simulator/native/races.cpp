// Reports two waves that touch one byte of local memory with no barrier between, where at least one changes it.

#include <mutex>
#include <set>

#include "observers.h"

namespace {

struct RacyKernels {
    std::mutex lock;
    std::set<const Kernel *> reported;
};

class RaceObserver : public Observer {
    struct Touch {
        u32 waves = 0;  // a block has at most 32
        u32 site = 0, thread = 0;
    };

    struct Byte {
        u32 epoch = 0;  // the touches count only if it is the present one
        u32 block = 0;  // and the value only if this is
        u8 value = POISON;
        Touch write;
        Touch reads[2];  // the first, and the first by another wave
    };

    void begin_block(const Launch &next) override {
        launch = &next;
        block++;
        epoch++;
    }

    void on_barrier() override { epoch++; }

    void on_local_access(const LocalAccess &access) override {
        if (access.offset < 0 || access.offset + access.size > LOCAL_MEMORY_BYTES) return;
        Touch now = {1u << access.thread / sim_block.wave_size, access.site, access.thread};
        for (u32 index = 0; index < access.size; index++) {
            Byte &byte = bytes[access.offset + index];
            if (byte.epoch != epoch) byte = {epoch, block, byte.block == block ? byte.value : POISON};
            if (access.is_write) {
                write(byte, now, access.bytes[index]);
            } else {
                read(byte, now);
            }
        }
    }

    void read(Byte &byte, const Touch &now) {
        if (byte.write.waves && !(byte.write.waves & now.waves)) report("writes", byte.write, "reads", now);
        Touch &slot = byte.reads[byte.reads[0].waves & ~now.waves ? 1 : 0];
        if (!slot.waves) slot = now;
    }

    // Kernels often let several waves store one value in one place. No order of those changes anything.
    void write(Byte &byte, const Touch &now, u8 value) {
        if (value == byte.value) {
            if (byte.write.waves) byte.write.waves |= now.waves;
            return;
        }
        for (const Touch &earlier : byte.reads) {
            if (earlier.waves & ~now.waves) report("reads", earlier, "writes", now);
        }
        if (byte.write.waves & ~now.waves) report("writes", byte.write, "writes", now);
        byte.value = value;
        byte.write = now;
    }

    void report(const char *first_does, const Touch &first, const char *second_does, const Touch &second) {
        if (last_reported == launch->kernel) return;
        last_reported = launch->kernel;
        std::lock_guard held(the<RacyKernels>().lock);
        if (!the<RacyKernels>().reported.insert(launch->kernel).second) return;
        using std::to_string;
        tell({"race", launch->kernel->symbol, first_does, to_string(first.thread), to_string(first.site), second_does,
              to_string(second.thread), to_string(second.site)});
    }

    const Launch *launch = nullptr;
    const Kernel *last_reported = nullptr;
    u32 epoch = 0, block = 0;
    std::vector<Byte> bytes = std::vector<Byte>(LOCAL_MEMORY_BYTES);
};

}  // namespace

Observer *new_race_observer() { return new RaceObserver; }
