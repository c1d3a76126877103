// The command compiles this too, so that it and the provider count alike.
#pragma once

namespace gpucrypt {

// The cores that this thread may run on, within its cgroup's CPU quota.
unsigned usable_cores();

}  // namespace gpucrypt
