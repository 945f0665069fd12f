// The kernels and device variables that a program registers, and their code, which patchkit compiles on demand.

#include <cxxabi.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <mutex>
#include <unordered_map>

#include "runtime.h"

namespace {

// The names that one source file has registered. patchkit finds the file by them.
using Unit = std::vector<const char *>;

struct Symbol {
    const Unit *unit;
    const char *name;
    size_t size = 0;
    int number = 0;
    Kernel kernel = {};
    char *variable = nullptr;
};

struct Symbols {
    std::mutex lock;
    std::unordered_map<const void *, Symbol> by_host_address;
    std::vector<Symbol> in_order;

    void add(void *handle, const void *host_address, const char *name, size_t size) {
        std::lock_guard held(lock);
        Unit *unit = static_cast<Unit *>(handle);
        unit->push_back(name);
        in_order.push_back({unit, name, size, int(in_order.size())});
        by_host_address.insert_or_assign(host_address, in_order.back());
    }

    Symbol &at(const void *host_address) {
        auto found = by_host_address.find(host_address);
        if (found == by_host_address.end())
            fault("no device code", "the program", "uses an unregistered device symbol");
        return found->second;
    }
};

// `void scale<float>(float *, int)` gives `scale<float>`.
std::string readable_name(const char *symbol) {
    char *demangled = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    if (!demangled) return symbol;
    std::string name = demangled;
    free(demangled);
    for (int open = 0; !name.empty() && (open > 0 || name.back() == ')'); name.pop_back()) {
        open += (name.back() == ')') - (name.back() == '(');
    }
    return name.substr(name.rfind("void ", 0) == 0 ? 5 : 0);
}

void *load(const char *kind, const Symbol &symbol, const char *exported) {
    std::vector<std::string> request = {kind, readable_name(symbol.name), symbol.name};
    request.insert(request.end(), symbol.unit->begin(), symbol.unit->end());
    // Each library has the device variables that it uses. Loaded globally, they all share the first one's.
    void *library = dlopen(ask(request).c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (!library) sim_lack(format("a way to load %s (%s)", request[1].c_str(), dlerror()).c_str());
    return dlsym(library, exported);
}

const Symbol &variable_for(const void *host_address) {
    std::lock_guard held(the<Symbols>().lock);
    Symbol &symbol = the<Symbols>().at(host_address);
    if (!symbol.variable) {
        symbol.variable = *static_cast<char **>(load("variable", symbol, "sim_variable"));
        share_with_devices(symbol.variable, symbol.size);
    }
    return symbol;
}

char *part_of_variable(const char *call, const void *host_address, size_t offset, size_t size) {
    const Symbol &symbol = variable_for(host_address);
    if (offset + size > symbol.size) {
        fault("bad access", call,
              format("goes beyond the %zu bytes of %s", symbol.size, readable_name(symbol.name).c_str()));
    }
    return symbol.variable + offset;
}

bool is_in_a_library_of_rocm(const void *address) {
    Dl_info place;
    std::string path = dladdr(address, &place) ? place.dli_fname : "";
    std::string name = path.substr(path.rfind('/') + 1);
    return name.rfind("libroc", 0) == 0 || name.rfind("libhip", 0) == 0 || name.rfind("librccl", 0) == 0;
}

}  // namespace

const Kernel &kernel_for(const void *host_stub) {
    std::lock_guard held(the<Symbols>().lock);
    Symbol &symbol = the<Symbols>().at(host_stub);
    if (!symbol.kernel.code) {
        auto *code = static_cast<const Code *>(load("kernel", symbol, "sim_kernel"));
        symbol.kernel = {readable_name(symbol.name), symbol.name, code};
    }
    return symbol.kernel;
}

int kernel_number(const void *host_stub) {
    std::lock_guard held(the<Symbols>().lock);
    return the<Symbols>().at(host_stub).number;
}

std::string kernel_name(const void *host_stub) {
    std::lock_guard held(the<Symbols>().lock);
    return readable_name(the<Symbols>().at(host_stub).name);
}

// A line for each symbol: its source's handle, whether it is one of the program's kernels, and its two names.
// rocBLAS and its kin register thousands of kernels too. See catalogue.py.
EXPORT void sim_write_catalogue(FILE *file) {
    std::lock_guard held(the<Symbols>().lock);
    const Unit *unit = nullptr;
    bool is_of_rocm = false;
    for (const Symbol &symbol : the<Symbols>().in_order) {
        if (symbol.unit != unit) is_of_rocm = is_in_a_library_of_rocm(symbol.name);
        unit = symbol.unit;
        if (is_of_rocm) {
            fputs("\t0\t\t\n", file);
        } else {
            fprintf(file, "%p\t%d\t%s\t%s\n", unit, !symbol.size, symbol.name, readable_name(symbol.name).c_str());
        }
    }
}

// The compiler writes calls of these into each HIP source's static constructor.

EXPORT void *__hipRegisterFatBinary(const void *) { return new Unit; }
EXPORT void __hipUnregisterFatBinary(void *) {}

EXPORT void __hipRegisterFunction(void *unit, const void *host_stub, char *, const char *name) {
    the<Symbols>().add(unit, host_stub, name, 0);
}

EXPORT void __hipRegisterVar(void *unit, const void *host_address, char *, const char *name, int, size_t size) {
    the<Symbols>().add(unit, host_address, name, size);
}

hipError_t hipGetSymbolAddress(void **address, const void *symbol) {
    *address = variable_for(symbol).variable;
    return hipSuccess;
}

hipError_t hipMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset, hipMemcpyKind,
                                  hipStream_t stream) {
    return copy_bytes(__func__, part_of_variable(__func__, symbol, offset, size), from, size, stream);
}

hipError_t hipMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset, hipMemcpyKind,
                                    hipStream_t stream) {
    return copy_bytes(__func__, to, part_of_variable(__func__, symbol, offset, size), size, stream);
}

hipError_t hipMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, hipMemcpyKind kind) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return hipMemcpyToSymbolAsync(symbol, from, size, offset, kind, nullptr);
}

hipError_t hipMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, hipMemcpyKind kind) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return hipMemcpyFromSymbolAsync(to, symbol, size, offset, kind, nullptr);
}
