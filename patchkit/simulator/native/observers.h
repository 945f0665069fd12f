// The executor only executes. Each check of what a block does is an observer of its events, in a file of its own.
#pragma once

#include "runtime.h"

// One lane's access to local memory, just after it was made.
struct LocalAccess {
    u32 thread;   // within the block
    long offset;  // from the start of local memory
    u32 size;
    u32 site;  // which instruction of the kernel; ir/accesses.py numbers them
    bool is_write;
    const u8 *bytes;
};

// Each thread of the runtime has its own.
struct Observer {
    virtual void begin_block(const Launch &launch) = 0;
    virtual void on_barrier() {}
    virtual void on_local_access(const LocalAccess &access) = 0;
};

Observer *new_bounds_observer();
Observer *new_race_observer();
