// Reports a write beyond the local memory that a launch asked for. A card drops it, and the value is lost.

#include "observers.h"

namespace {

class BoundsObserver : public Observer {
    void begin_block(const Launch &next) override { launch = &next; }

    void on_local_access(const LocalAccess &access) override {
        long size = granted_local_bytes(*launch);
        if (!access.is_write || (access.offset >= 0 && access.offset + access.size <= size)) return;
        fault("bad access", launch->kernel->name,
              format("writes at offset %ld of local memory, and was launched with %zu bytes of it", access.offset,
                     launch->local_bytes));
    }

    const Launch *launch = nullptr;
};

}  // namespace

Observer *new_bounds_observer() { return new BoundsObserver; }
