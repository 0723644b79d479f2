// This file is built without exceptions, so that glibc reaches the clean-up handler by longjmp. Otherwise the
// handler would be a destructor. glibc unwinds with libgcc, and libc++abi crashes when it is asked to run a
// destructor with that unwinder's state.
#include "cpu/parking.h"

#include <pthread.h>
#include <unistd.h>

namespace tenure {
namespace {

void park(void*) {
  while (true) pause();
}

}  // namespace

void call_or_park(void (*call)(void*), void* context) {
  pthread_cleanup_push(park, nullptr);
  call(context);
  pthread_cleanup_pop(0);
}

}  // namespace tenure
