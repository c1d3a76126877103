// Makes many short copies within a GPU's memory in one launch. The driver takes some microseconds
// over each copy of its own, under a lock that all of the process's threads share.
#pragma once

#include "cuda/kernels/access.h"

namespace gpucrypt::kernels {

struct CopyMany {
  using Parameter = CopyList;
  static constexpr Shape kShape = {.row_bytes = kBlockRowBytes, .rows_at_once = 16};

  // The copies' rows count as one series, of which each warp takes an equal run.
  static GPUCRYPT_INLINE void run(const CopyList& list, const Thread& thread) {
    const Range share = thread.share_of_warp(list.rows);
    uint32_t first_row = 0;
    GPUCRYPT_NO_UNROLL
    for (uint32_t i = 0; i < list.count; ++i) {
      if (first_row >= share.end) {
        return;
      }
      const CopyList::Item& copy = list.items[i];
      const Range bytes = {(share.begin - lesser(share.begin, first_row)) * kBlockRowBytes,
                           lesser((share.end - first_row) * kBlockRowBytes, copy.size)};
      if (bytes.begin < bytes.end) {
        map_blocks(thread, {copy.from, copy.to, {}, copy.size, 0, 0, 0}, bytes,
                   [](uint32_t, const Block& block, const auto& /*input*/) { return block; });
      }
      first_row += divide_up(copy.size, kBlockRowBytes);
    }
  }
};

}  // namespace gpucrypt::kernels
