// Launches: the real kernels, one thread after another.
#include <cstring>
#include <thread>
#include <vector>

#include "cuda/kernels/list.h"
#include "test/standin/state.h"

struct CUmod_st {};

struct CUfunc_st {
  const char* name;
  void (*run)(const gpucrypt::kernels::Launch&, const gpucrypt::kernels::Thread&);
};

namespace gpucrypt::kernels {
namespace {

#define STANDIN_FUNCTION(name, ...) {"gpucrypt_" #name, __VA_ARGS__::run},
CUfunc_st functions[] = {GPUCRYPT_KERNELS(STANDIN_FUNCTION)};

const long kLaunchMicroseconds = standin::variable("STANDIN_LAUNCH_US", 0);
const long kWrongDevice = standin::variable("STANDIN_WRONG_DEVICE", -1);
CUmod_st ptx_module;
CUfunc_st faulting_function = {"", nullptr};
std::atomic<uint64_t> launches{0};
std::array<std::atomic<uint64_t>, standin::kMaxDevices> launches_on;
std::atomic<bool> holding{false};
std::atomic<uint64_t> launches_held{0};
std::atomic<uint64_t> launch_to_lose{uint64_t(standin::variable("STANDIN_LOSE_AT_LAUNCH", 0))};

struct Grid {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
};

// Wiped after use, since tests search the process for secrets that the module left behind.
template <class T>
void wipe(std::vector<T>& data) {
  explicit_bzero(data.data(), data.size() * sizeof(T));
}

// What a real kernel keeps in registers is on the stack here.
__attribute__((noinline)) void wipe_stack() {
  std::array<uint8_t, 32 << 10> frames;
  explicit_bzero(frames.data(), frames.size());
}

// Gives the launch addresses that the host can follow, and checks them on the way.
std::vector<Piece> translate(Launch& launch, CUcontext context) {
  const auto reach = [&](const void* address, size_t size) {
    return standin::reach_device(address, size, context);
  };
  const auto* table =
      reinterpret_cast<const Piece*>(reach(launch.pieces, launch.piece_count * sizeof(Piece)));
  std::vector<Piece> pieces(table, table + launch.piece_count);
  for (Piece& piece : pieces) {
    reach(launch.keys + piece.key_offset, ExpandedKey::bytes_used(launch.operation));
    piece.in = reach(piece.in, piece.size);
    piece.out = reach(piece.out, piece.size);
  }
  launch.pieces = pieces.data();
  launch.keys = reach(launch.keys, 1);
  if (launch.operation.has_result()) {
    launch.results =
        reinterpret_cast<Block*>(reach(launch.results, launch.piece_count * sizeof(Block)));
  }
  return pieces;
}

void run_grid(CUfunction function, Grid grid, Launch launch, CUcontext context) {
  if (holding) {
    ++launches_held;
    holding.wait(true);
    --launches_held;
  }
  std::this_thread::sleep_for(std::chrono::microseconds(kLaunchMicroseconds));
  ++launches_on.at(context->device);
  const bool dying = ++launches == launch_to_lose;
  std::vector<Piece> pieces = translate(launch, context);
  std::vector<Block> shared(grid.shared_bytes / sizeof(Block) + 1);
  // Backwards, so that a kernel which leans on the order of its blocks is found out.
  for (unsigned block = grid.blocks; block-- > 0;) {
    for (unsigned index = 0; index < (dying ? grid.threads / 2 : grid.threads); ++index) {
      function->run(launch, {index, block, grid.threads, grid.blocks,
                             reinterpret_cast<uint8_t*>(shared.data())});
    }
  }
  if (context->device == kWrongDevice) {
    pieces.front().out[0] ^= 1;
  }
  wipe(pieces);
  wipe(shared);
  wipe_stack();
  if (dying) {
    context->lost = true;
  }
}

}  // namespace
}  // namespace gpucrypt::kernels

namespace kernels = gpucrypt::kernels;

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
    if (std::strcmp(function.name, name) == 0) {
      *hfunc = &function;
      return CUDA_SUCCESS;
    }
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction /*hfunc*/, CUfunction_attribute /*attrib*/, int value) {
  STANDIN_ENTER(enter_context)
  return value <= 64 << 10 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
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
  if (gridDimX == 0 || blockDimX == 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  CUcontext context = standin::current_context();
  if (f == &kernels::faulting_function) {
    standin::enqueue(hStream, [=] { context->lost = true; });
    return CUDA_SUCCESS;
  }
  const kernels::Grid grid = {gridDimX, blockDimX, sharedMemBytes};
  const auto launch = *static_cast<const kernels::Launch*>(kernelParams[0]);
  standin::enqueue(hStream, [=] { kernels::run_grid(f, grid, launch, context); });
  return CUDA_SUCCESS;
}
