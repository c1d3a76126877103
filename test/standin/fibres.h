// Runs a block's threads as fibres of the calling thread. They take turns only where a GPU's
// threads wait for each other, so a kernel that lacks a barrier gives wrong answers here.
#pragma once

#include <functional>

namespace standin {

// Calls body(index) for each of a block's threads, which are whole warps. The body may call
// meet_warp() and meet_block().
void run_block(unsigned threads, const std::function<void(unsigned)>& body);

}  // namespace standin
