#pragma once

#include "cli/rekey/plan.h"

namespace gpucrypt::cli {

// Deletes the hidden, unfinished outputs that killed runs left in the folders where this one
// writes, and warns of those that it leaves. A running command keeps its own locked. Locks may not
// reach other machines, so a run on a share of an archive (--files-from) deletes none.
void clear_leftovers(const RekeyRequest& request, const Plan& plan);

}  // namespace gpucrypt::cli
