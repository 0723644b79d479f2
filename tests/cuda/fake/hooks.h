// With -fsanitize=thread, the host's compiler calls these around each function and before each access. They
// take the place of ThreadSanitizer's library, which is not linked.
#pragma once

#include "kernel.h"

#define HOOK extern "C" __attribute__((visibility("hidden"), no_sanitize("thread"))) void
#define ACCESS(name, size, writes) \
  HOOK __tsan_##name(void* address) { fake_access(address, size, writes, __builtin_return_address(0)); }
#define ACCESSES(size)                      \
  ACCESS(read##size, size, false)           \
  ACCESS(write##size, size, true)           \
  ACCESS(unaligned_read##size, size, false) \
  ACCESS(unaligned_write##size, size, true)

// clang-format off
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
HOOK __tsan_read_range(void* at, long size) { fake_access(at, size, false, __builtin_return_address(0)); }
HOOK __tsan_write_range(void* at, long size) { fake_access(at, size, true, __builtin_return_address(0)); }
HOOK __tsan_func_entry(void* site) { fake_enter(site); }
HOOK __tsan_func_exit(void*) { fake_leave(); }
HOOK __tsan_init() {}
// clang-format on

#undef ACCESSES
#undef ACCESS
#undef HOOK
