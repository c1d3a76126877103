#include "cuda/runtime/kernel_set.h"

#include <algorithm>
#include <bit>

#include "cuda/kernels/registry.h"

namespace gpucrypt::gpu {
namespace {

using kernels::divide_up;
using kernels::Kernel;
using kernels::kWarpSize;

// Up to here one block plans a batch sooner than the host could queue a memset for several.
constexpr uint32_t kMostMessagesInOneBlock = 2048;
// Bytes of data and AAD. One warp takes longer over more than three kernels take to share it out.
constexpr uint64_t kLongestShortMessage = 16 << 10;
// Fewer lanes for a message would waste much of each access to memory.
constexpr uint32_t kFewestTableLanes = 4;
constexpr uint32_t kFewestSlicedLanes = 2;
// A message's fixed costs are small beside so many blocks for each lane.
constexpr uint32_t kBytesForALane = 32 * sizeof(Block);
constexpr uint32_t kBytesForASlicedLane = 64 * sizeof(Block);
// With less, table warps spend longer waiting for the last bitsliced step than those steps save.
constexpr uint32_t kFewestMixedRows = (1 << 20) / kernels::kBlockRowBytes;

}  // namespace

KernelSet::KernelSet(CUdevice device, unsigned block_size)
    : module_(Fatbin::block_ciphers, device, block_size) {
  for (const kernels::KernelInfo& kernel : kernels::kKernels) {
    functions_.push_back(prepare(kernel));
  }
}

void KernelSet::launch(const kernels::Launch& launch, LaunchHints hints, CUstream stream) const {
  const kernels::KernelInfo& kernel = kernels::choose_kernel(
      launch.operation,
      {hints.constant_time, hints.aligned, uses_clmad_, can_mix_ && gains_by_mixing(launch)});
  const uint32_t unit =
      kernels::rows_in_a_share({launch.piece_count, launch.rows}, kernel.shape.rows_at_once);
  // A warp of serial DES can run only one key at a time.
  const bool warp_for_each =
      launch.operation.is_des() && launch.operation.is_serial() && !hints.one_key;
  const uint32_t shares = warp_for_each ? launch.piece_count : divide_up(launch.rows, unit);
  enqueue(kernel.id, grid_for(kernel.id, shares), launch, stream);
}

void KernelSet::launch(const kernels::Batch& batch, bool constant_time, CUstream stream) const {
  if (batch.replay != nullptr) {
    guard_replay(batch, stream);
  }
  const bool is_short = uint64_t{batch.max_length} + batch.max_aad_length <= kLongestShortMessage;
  if (!is_short || !(constant_time || uses_clmad_)) {
    launch_long(batch, constant_time, stream);
    return;
  }
  const Kernel bitsliced =
      uses_clmad_ ? Kernel::short_batch_bitsliced_clmad : Kernel::short_batch_bitsliced;
  const Kernel kernel = constant_time ? bitsliced : Kernel::short_batch_tables_clmad;
  launch_short(kernel, {batch, group_bits_for(kernel, batch)}, stream);
}

void KernelSet::launch_long(const kernels::Batch& batch, bool constant_time,
                            CUstream stream) const {
  const kernels::Workspace workspace = {batch.workspace, batch.count};
  const uint32_t rows_of_messages = divide_up(batch.count, kWarpSize);

  Grid planners = {1,
                   std::min(rows_of_messages, functions_[size_t(Kernel::plan_batch)].most_warps)};
  if (batch.count > kMostMessagesInOneBlock) {
    planners = grid_for(Kernel::plan_batch, rows_of_messages);
    GPUCRYPT_CUDA(cuMemsetD8Async, device_address(workspace.totals()), 0, sizeof(kernels::Totals),
                  stream);
  }
  enqueue(Kernel::plan_batch, planners, batch, stream);

  // The kernel reads the true counts from the workspace. These bounds only size its grid.
  const uint64_t most_rows =
      uint64_t{batch.count} * divide_up(batch.max_length, kernels::kBlockRowBytes);
  if (most_rows != 0) {
    launch({.pieces = workspace.pieces(),
            .keys = reinterpret_cast<const uint8_t*>(batch.keys),
            .results = workspace.results(),
            .piece_count = batch.count,
            .rows = uint32_t(std::min<uint64_t>(most_rows, UINT32_MAX)),
            .operation = batch.operation,
            .totals = workspace.totals()},
           {.aligned = false, .constant_time = constant_time}, stream);
  }

  enqueue(Kernel::finish_batch, grid_for(Kernel::finish_batch, rows_of_messages), batch, stream);
}

void KernelSet::launch_short(Kernel kernel, const kernels::ShortBatch& work,
                             CUstream stream) const {
  const uint32_t shares = divide_up(work.batch.count, kWarpSize >> work.group_bits);
  enqueue(kernel, grid_for(kernel, shares), work, stream);
}

void KernelSet::guard_replay(const kernels::Batch& batch, CUstream stream) const {
  enqueue(Kernel::guard_replay, grid_for(Kernel::guard_replay, divide_up(batch.count, kWarpSize)),
          batch, stream);
}

// Both a block's share and the average piece must be long, and the host must know that they are.
bool KernelSet::gains_by_mixing(const kernels::Launch& launch) const {
  const uint32_t blocks = functions_[size_t(Kernel::aes_mixed_ecb_encrypt)].resident_blocks;
  return launch.totals == nullptr &&
         launch.rows / kFewestMixedRows >= std::max(blocks, launch.piece_count);
}

// Small groups spend least on each message. Larger ones fill the GPU with fewer messages, and wait
// less for the longest in their warp.
uint32_t KernelSet::group_bits_for(Kernel kernel, const kernels::Batch& batch) const {
  const Function& function = functions_[size_t(kernel)];
  const uint32_t threads = function.resident_blocks * function.most_warps * kWarpSize;
  const uint32_t bytes = batch.max_length + batch.max_aad_length;
  const auto bits_for = [](uint32_t lanes) {
    return std::min<uint32_t>(std::bit_width(lanes / 2), kernels::kWarpBits);
  };
  if (kernel == Kernel::short_batch_tables_clmad) {
    return bits_for(std::max({bytes / kBytesForALane, threads / batch.count, kFewestTableLanes}));
  }
  // A bitsliced lane ciphers eight blocks whether it has them or not.
  return bits_for(
      std::min(std::max({bytes / kBytesForASlicedLane, threads / batch.count, kFewestSlicedLanes}),
               divide_up(bytes, sizeof(aes::Slices))));
}

void KernelSet::expand_keys(const kernels::KeyExpansion& keys, CUstream stream) const {
  enqueue(Kernel::expand_keys, grid_for(Kernel::expand_keys, divide_up(keys.count, kWarpSize)),
          keys, stream);
}

void KernelSet::copy(kernels::CopyList list, CUstream stream) const {
  constexpr kernels::Shape kShape = kernels::CopyMany::kShape;
  list.rows = 0;
  for (const kernels::CopyList::Item& item : std::span(list.items, list.count)) {
    list.rows += divide_up(item.size, kShape.row_bytes);
  }
  enqueue(Kernel::copy_many, grid_for(Kernel::copy_many, divide_up(list.rows, kShape.rows_at_once)),
          list, stream);
}

void KernelSet::launch_on_two_warps(Kernel kernel, const kernels::Launch& launch,
                                    CUstream stream) const {
  enqueue(kernel, {1, std::min(2U, functions_[size_t(kernel)].most_warps)}, launch, stream);
}

// A kernel that this GPU can't run gets an empty Function, and is never chosen.
Function KernelSet::prepare(const kernels::KernelInfo& kernel) {
  if (kernel.needs_clmad && !module_.has(kernel.name)) {
    avoid_clmad();
    return {};
  }
  if (kernel.is_mixed() && kernel.shape.block_shared_bytes > module_.most_shared_bytes()) {
    can_mix_ = false;
    return {};
  }
  return module_.function(kernel.name, kernel.shape);
}

Grid KernelSet::grid_for(Kernel kernel, uint32_t shares) const {
  return functions_[size_t(kernel)].grid_for(shares);
}

template <class Parameter>
void KernelSet::enqueue(Kernel kernel, Grid grid, Parameter parameter, CUstream stream) const {
  functions_[size_t(kernel)].enqueue(grid, parameter, stream);
}

}  // namespace gpucrypt::gpu
