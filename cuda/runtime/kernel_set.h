// The kernels of AES and DES, loaded on one GPU, and the launching of them.
#pragma once

#include <vector>

#include "cuda/kernels/batch.h"
#include "cuda/runtime/module.h"

namespace gpucrypt::kernels {
struct KernelInfo;
enum class Kernel : uint8_t;
}  // namespace gpucrypt::kernels

namespace gpucrypt::gpu {

// What the host knows of a launch, beyond its operation, that bears on the choice of its kernel.
struct LaunchHints {
  bool aligned = true;  // every piece's input and output lie at a multiple of 8
  bool constant_time = false;
  bool one_key = true;
};

// The device's context must be current for every call. Launches are only queued.
class KernelSet {
 public:
  // `block_size` is the most threads in a block, or 0 for all that fit.
  KernelSet(CUdevice device, unsigned block_size);

  void launch(const kernels::Launch& launch, LaunchHints hints, CUstream stream) const;
  void launch(const kernels::Batch& batch, bool constant_time, CUstream stream) const;
  // The two ways between which the call above chooses: one kernel, or three.
  void launch_short(kernels::Kernel kernel, const kernels::ShortBatch& work, CUstream stream) const;
  void launch_long(const kernels::Batch& batch, bool constant_time, CUstream stream) const;
  // Before any cipher's encryption in a graph.
  void guard_replay(const kernels::Batch& batch, CUstream stream) const;
  void expand_keys(const kernels::KeyExpansion& keys, CUstream stream) const;
  // It counts the rows.
  void copy(kernels::CopyList list, CUstream stream) const;

  // Whether GCM multiplies with the clmad instruction. The self-test may rule that out.
  bool uses_clmad() const { return uses_clmad_; }
  void avoid_clmad() { uses_clmad_ = false; }
  // Whether a block's shared memory has room for two kinds of warp.
  bool can_mix() const { return can_mix_; }
  // For the self-test: this very kernel, on so few warps that each has to loop.
  void launch_on_two_warps(kernels::Kernel kernel, const kernels::Launch& launch,
                           CUstream stream) const;

 private:
  Function prepare(const kernels::KernelInfo& kernel);
  bool gains_by_mixing(const kernels::Launch& launch) const;
  uint32_t group_bits_for(kernels::Kernel kernel, const kernels::Batch& batch) const;
  Grid grid_for(kernels::Kernel kernel, uint32_t shares) const;
  template <class Parameter>
  void enqueue(kernels::Kernel kernel, Grid grid, Parameter parameter, CUstream stream) const;

  Module module_;
  std::vector<Function> functions_;  // in the order of Kernel
  bool uses_clmad_ = true;
  bool can_mix_ = true;
};

}  // namespace gpucrypt::gpu
