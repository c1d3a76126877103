// The command compiles this too, so that it and the provider count alike.
#pragma once

namespace gpucrypt {

// The cores that this thread may run on, within its cgroup's CPU quota.
unsigned usable_cores();

// So many cores, or fewer if the cgroup's CPU quota says so, but at least one.
unsigned within_cpu_quota(long cores);

}  // namespace gpucrypt
