#pragma once

namespace space::runtime {

// In releases before July 2026, every runsc process begins by registering for memory barriers that
// only gVisor's KVM platform uses, and the kernel makes it wait about 10 ms for that. A start runs
// five in a row. After this, the call succeeds at once and does nothing, for this thread and all
// that it spawns. There is no way back, so it is for a thread that is about to end.
void skip_barrier_registration();

}  // namespace space::runtime
