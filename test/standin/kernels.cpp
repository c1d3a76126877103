// Launches: the real kernels, one thread after another.
#include <cstring>
#include <thread>
#include <vector>

#include "cuda/kernels/list.h"
#include "test/standin/state.h"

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
std::atomic<uint64_t> launches{0};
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

// Gives the launch addresses that the host can follow, and checks them on the way.
std::vector<Segment> translate(Launch& launch, CUcontext context) {
  const auto reach = [&](const void* address, size_t size) {
    return standin::reach_device(address, size, context);
  };
  const auto* table = reinterpret_cast<const Segment*>(
      reach(launch.segments, launch.segment_count * sizeof(Segment)));
  std::vector<Segment> segments(table, table + launch.segment_count);
  for (Segment& segment : segments) {
    reach(launch.keys + segment.key_offset, ExpandedKey::bytes_used(launch.operation));
    segment.in = reach(segment.in, segment.size);
    segment.out = reach(segment.out, segment.size);
  }
  launch.segments = segments.data();
  launch.keys = reach(launch.keys, 1);
  if (launch.operation.has_result()) {
    launch.results =
        reinterpret_cast<Block*>(reach(launch.results, launch.segment_count * sizeof(Block)));
  }
  return segments;
}

void run_grid(CUfunction function, Grid grid, Launch launch, CUcontext context) {
  std::this_thread::sleep_for(std::chrono::microseconds(kLaunchMicroseconds));
  ++context->launches;
  const bool dying = ++launches == launch_to_lose;
  std::vector<Segment> segments = translate(launch, context);
  std::vector<Block> shared(grid.shared_bytes / sizeof(Block) + 1);
  // Backwards, so that a kernel which leans on the order of its blocks is found out.
  for (unsigned block = grid.blocks; block-- > 0;) {
    for (unsigned index = 0; index < (dying ? grid.threads / 2 : grid.threads); ++index) {
      function->run(launch, {index, block, grid.threads, grid.blocks,
                             reinterpret_cast<uint8_t*>(shared.data())});
    }
  }
  if (context - standin::contexts.data() == kWrongDevice) {
    segments.front().out[0] ^= 1;
  }
  wipe(segments);
  wipe(shared);
  if (dying) {
    context->lost = true;
  }
}

}  // namespace
}  // namespace gpucrypt::kernels

namespace kernels = gpucrypt::kernels;

uint64_t standin_launches() { return kernels::launches; }

uint64_t standin_launches_on(int device) { return standin::contexts.at(device).launches; }

void standin_lose_at_launch(uint64_t nth) {
  kernels::launch_to_lose = nth != 0 ? kernels::launches + nth : 0;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  STANDIN_ENTER(enter_context)
  constexpr uint32_t kFatbinMagic = 0xBA55ED50;
  *module = nullptr;
  return std::memcmp(image, &kFatbinMagic, 4) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule /*hmod*/, const char* name) {
  STANDIN_ENTER(enter_context)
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
  const kernels::Grid grid = {gridDimX, blockDimX, sharedMemBytes};
  const auto launch = *static_cast<const kernels::Launch*>(kernelParams[0]);
  CUcontext context = standin::current_context();
  standin::enqueue(hStream, [=] { kernels::run_grid(f, grid, launch, context); });
  return CUDA_SUCCESS;
}
