// Launches: the real kernels, one block after another. Every access that they make is checked.
#include <algorithm>
#include <cstring>
#include <string_view>
#include <thread>
#include <variant>
#include <vector>

#include "cuda/kernels/blake3.h"
#include "cuda/kernels/chacha.h"
#include "cuda/kernels/list.h"
#include "test/standin/fibres.h"
#include "test/standin/state.h"

namespace gpucrypt::kernels {
using AnyParameter =
    std::variant<Launch, KeyExpansion, CopyList, Batch, ShortBatch, ChaChaBatch, TiledHashBatch>;
}  // namespace gpucrypt::kernels

struct CUmod_st {};

struct CUfunc_st {
  const char* name;
  gpucrypt::kernels::AnyParameter (*read)(const void* parameter);
  void (*run)(const gpucrypt::kernels::AnyParameter&, const gpucrypt::kernels::Thread&);
};

namespace gpucrypt::kernels {
namespace {

template <class Kernel>
constexpr CUfunc_st make_function(const char* name) {
  using Parameter = typename Kernel::Parameter;
  return {
      name,
      [](const void* parameter) { return AnyParameter(*static_cast<const Parameter*>(parameter)); },
      [](const AnyParameter& parameter, const Thread& thread) {
        Kernel::run(std::get<Parameter>(parameter), thread);
      }};
}

#define STANDIN_KERNELS(X) GPUCRYPT_KERNELS(X) GPUCRYPT_CHACHA_KERNELS(X) GPUCRYPT_BLAKE3_KERNELS(X)
#define STANDIN_FUNCTION(name, ...) make_function<__VA_ARGS__>("gpucrypt_" #name),
constinit CUfunc_st functions[] = {STANDIN_KERNELS(STANDIN_FUNCTION)};

const long kLaunchMicroseconds = standin::variable("STANDIN_LAUNCH_US", 0);
const long kWrongDevice = standin::variable("STANDIN_WRONG_DEVICE", -1);
const long kWrongKernel = standin::variable("STANDIN_WRONG_KERNEL", -1);
const long kWrongPiece = standin::variable("STANDIN_WRONG_PIECE", 0);
const bool kHasClmad = standin::variable("STANDIN_CLMAD", 1) != 0;
CUmod_st ptx_module;
CUfunc_st faulting_function = {};
std::atomic<uint64_t> launches{0};
std::array<std::atomic<uint64_t>, standin::kMaxDevices> launches_on;
std::array<std::atomic<uint64_t>, std::size(functions)> launches_of;
std::atomic<bool> holding{false};
std::atomic<uint64_t> launches_held{0};
std::atomic<uint64_t> launch_to_lose{uint64_t(standin::variable("STANDIN_LOSE_AT_LAUNCH", 0))};

struct Grid {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
};

// The allocations that the running kernel has used lately, so that few accesses need a look-up.
struct AddressCache {
  CUcontext context;
  std::array<standin::Reachable, 8> entries;
  size_t oldest;
};

thread_local AddressCache address_cache;

// Flips a bit in the middle of a piece, where the kernel's main loop has been.
void spoil(const Launch& launch, uint32_t piece_index) {
  if (launch.totals == nullptr && piece_index < launch.piece_count) {
    const Piece& piece = piece_at(launch, piece_index);
    *global(piece.out + piece.size / 2) ^= 1;
  }
}

void run_grid(CUfunction function, Grid grid, const AnyParameter& parameter, CUcontext context) {
  if (holding) {
    ++launches_held;
    holding.wait(true);
    --launches_held;
  }
  std::this_thread::sleep_for(std::chrono::microseconds(kLaunchMicroseconds));
  ++launches_on.at(context->device);
  ++launches_of.at(function - functions);
  const bool dying = ++launches == launch_to_lose;
  const bool is_wrong = function - functions == kWrongKernel;
  const auto* launch = std::get_if<Launch>(&parameter);
  if (is_wrong && launch == nullptr) {
    return;
  }

  address_cache = {context, {}, 0};
  std::vector<Block> shared(grid.shared_bytes / sizeof(Block));
  const unsigned warps = grid.threads / kWarpSize;
  // Backwards, so that a kernel which leans on the order of its blocks is found out.
  for (unsigned block = grid.blocks; block-- > 0;) {
    std::ranges::fill(shared, Block{{~0U, 1, 2, 3}});
    standin::run_block((dying ? (warps + 1) / 2 : warps) * kWarpSize, [&](unsigned index) {
      function->run(parameter, {index, block, grid.threads, grid.blocks,
                                reinterpret_cast<uint8_t*>(shared.data())});
    });
  }
  if (launch != nullptr && (is_wrong || context->device == kWrongDevice)) {
    spoil(*launch, uint32_t(kWrongPiece));
  }
  // Tests search the process for secrets that the module left behind.
  for (Block& block : shared) {
    explicit_bzero(&block, sizeof(block));
  }
  if (dying) {
    context->lost = true;
  }
}

}  // namespace
}  // namespace gpucrypt::kernels

namespace kernels = gpucrypt::kernels;

__attribute__((noinline)) void* standin::reach_from_kernel(const void* address, size_t size,
                                                           size_t alignment) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  kernels::AddressCache& cache = kernels::address_cache;
  const auto* found = std::ranges::find_if(
      cache.entries, [&](const Reachable& entry) { return number - entry.begin < entry.size; });
  if (found == cache.entries.end()) {
    found = &(cache.entries[cache.oldest++ % cache.entries.size()] =
                  allocation_at(address, cache.context));
  }
  if (size > found->begin + found->size - number) {
    misuse("a kernel's access runs past the end of its allocation");
  }
  if ((number & (alignment - 1)) != 0) {
    misuse("a kernel's access is misaligned");
  }
  return found->contents + (number - found->begin);
}

int standin::shared_bytes() { return int(variable("STANDIN_SHARED_KIB", 99) << 10); }

const char* standin_kernel_name(size_t index) {
  return index < std::size(kernels::functions) ? kernels::functions[index].name : nullptr;
}

uint64_t standin_launches_of(size_t index) { return kernels::launches_of.at(index); }

uint64_t standin_launches() { return kernels::launches; }

uint64_t standin_launches_on(int device) { return kernels::launches_on.at(device); }

void standin_hold_launches(bool hold) {
  kernels::holding = hold;
  kernels::holding.notify_all();
}

uint64_t standin_launches_held() { return kernels::launches_held; }

void standin_lose_at_launch(uint64_t nth) {
  kernels::launch_to_lose = nth != 0 ? kernels::launches + nth : 0;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  STANDIN_ENTER(enter_context)
  constexpr uint32_t kFatbinMagic = 0xBA55ED50;
  const bool is_ptx = std::memcmp(image, ".version", 8) == 0;
  *module = is_ptx ? &kernels::ptx_module : nullptr;
  return is_ptx || std::memcmp(image, &kFatbinMagic, 4) == 0 ? CUDA_SUCCESS
                                                             : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  STANDIN_ENTER(enter_context)
  if (hmod == &kernels::ptx_module) {
    *hfunc = &kernels::faulting_function;
    return CUDA_SUCCESS;
  }
  for (CUfunc_st& function : kernels::functions) {
    if (std::string_view(name) == function.name &&
        (kernels::kHasClmad || !std::string_view(name).ends_with("clmad"))) {
      *hfunc = &function;
      return CUDA_SUCCESS;
    }
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction /*hfunc*/, CUfunction_attribute /*attrib*/, int value) {
  STANDIN_ENTER(enter_context)
  return value <= standin::shared_bytes() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, CUfunction /*func*/,
                                                     int /*blockSize*/,
                                                     size_t /*dynamicSMemSize*/) {
  STANDIN_ENTER(enter_context)
  *numBlocks = 1;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned /*gridDimY*/,
                        unsigned /*gridDimZ*/, unsigned blockDimX, unsigned /*blockDimY*/,
                        unsigned /*blockDimZ*/, unsigned sharedMemBytes, CUstream hStream,
                        void** kernelParams, void** /*extra*/) {
  STANDIN_ENTER(enter_context)
  if (gridDimX == 0 || blockDimX == 0 || blockDimX > kernels::kMaxThreadsPerBlock) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  CUcontext context = standin::current_context();
  if (f == &kernels::faulting_function) {
    standin::enqueue(hStream, [=] { context->lost = true; });
    return CUDA_SUCCESS;
  }
  const kernels::Grid grid = {gridDimX, blockDimX, sharedMemBytes};
  const kernels::AnyParameter parameter = f->read(kernelParams[0]);
  standin::enqueue(hStream, [=] { kernels::run_grid(f, grid, parameter, context); });
  return CUDA_SUCCESS;
}
