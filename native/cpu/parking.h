// Calling Python from native frames, where the interpreter may be shutting down.
#pragma once

namespace tenure {

void call_or_park(void (*call)(void*), void* context);

// Before 3.14, Python ends a daemon thread that asks for the GIL at exit with pthread_exit. That unwinds the
// stack, which would drop references without the GIL, and abort at the first noexcept function. This runs
// `call`, and parks the thread for good if Python ends it there, as 3.14 does. `call` must not throw, and
// must hold no object with a destructor.
template <class Call>
void parking_at_exit(Call call) {
  call_or_park([](void* context) { (*static_cast<Call*>(context))(); }, &call);
}

}  // namespace tenure
