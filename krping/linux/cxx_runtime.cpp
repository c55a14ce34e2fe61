// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// All of the C++ run time that the module has. Plain `new` is left out on purpose: it cannot report
// a failure, so using it breaks the link.

#include <cxxabi.h>

#include <new>

#include "backends/linux/heap.h"

const std::nothrow_t std::nothrow{};

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return krping_heap_allocate(size);
}
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return krping_heap_allocate(size);
}

void operator delete(void* memory) noexcept { krping_heap_free(memory); }
void operator delete[](void* memory) noexcept { krping_heap_free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { krping_heap_free(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { krping_heap_free(memory); }

// Fills the vtable slots of pure virtual functions.
extern "C" void __cxxabiv1::__cxa_pure_virtual() { __builtin_trap(); }
