#include "cuda/runtime/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <thread>

namespace gpucrypt::gpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kLibrary = "libcuda.so.1";

std::atomic<const Driver*> functions{nullptr};
std::atomic<bool> started{false};
std::atomic<bool> starting{false};
std::atomic<bool> lost_to_fork{false};
std::atomic<bool> exiting{false};
std::atomic<int> permits{0};
std::atomic<Clock::time_point> next_probe{};

#define GPUCRYPT_STRING(text) #text
// The argument is expanded first, since cuda.h maps some names to versioned symbols.
#define GPUCRYPT_RESOLVE(name) resolve(library, GPUCRYPT_STRING(name), table->name);

template <class Function>
void resolve(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) {
    throw Error(std::string("the NVIDIA driver is too old: it has no ") + name + "; " +
                kDriverRemedy);
  }
}

void resolve_functions(void* library) {
  auto table = std::make_unique<Driver>();
  GPUCRYPT_DRIVER_FUNCTIONS(GPUCRYPT_RESOLVE)
  const Driver* none = nullptr;
  if (functions.compare_exchange_strong(none, table.get())) {
    static_cast<void>(table.release());
  }
}

// Bounded, because exit() may have been called by a signal handler in a thread that holds a permit.
void stop_at_exit() {
  exiting = true;
  const auto deadline = Clock::now() + std::chrono::seconds(10);
  while (permits > 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

// Handlers run last to first, so this is repeated after each step in which CUDA may add its own.
void stop_before_handlers_so_far() {
  if (std::atexit(stop_at_exit) != 0) {
    throw Absent("no exit handler can be registered");
  }
}

// CUDA reports all of these as "no device" or "unknown error".
std::string likely_cause() {
  for (const char* node : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia0"}) {
    if (access(node, R_OK | W_OK) != 0 && (errno == EACCES || errno == EPERM)) {
      return std::string("; this user has no permission to open ") + node;
    }
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return std::string("; CUDA_VISIBLE_DEVICES is '") + visible + "'";
  }
  return "";
}

// It has every function, so that programs can link against it, and each of them fails.
std::string explain_stub_library() {
  Dl_info library{};
  const bool is_known = dladdr(reinterpret_cast<void*>(driver().cuInit), &library) != 0;
  return std::string(is_known ? library.dli_fname : kLibrary) +
         " is the CUDA toolkit's stub, not a driver; take its folder off the library path";
}

void load_and_initialise() {
  stop_before_handlers_so_far();
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Absent(std::string("no NVIDIA driver: ") + dlerror());
  }
  stop_before_handlers_so_far();
  resolve_functions(library);
  try {
    GPUCRYPT_CUDA(cuInit, 0);
  } catch (const DriverError& error) {
    throw Absent(error.code == CUDA_ERROR_STUB_LIBRARY ? explain_stub_library()
                                                       : error.what() + likely_cause());
  }
  started = true;
  stop_before_handlers_so_far();
}

// Finds the driver only if the host program has loaded it.
bool adopt_loaded_library() {
  if (void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD)) {
    try {
      resolve_functions(library);
      return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): start_driver() will say why.
    }
  }
  dlerror();  // The host may be about to read its own.
  // Looking for a library that isn't loaded searches the disk, so hints don't look often.
  next_probe = Clock::now() + std::chrono::milliseconds(100);
  return false;
}

}  // namespace

void start_driver() {
  starting = true;
  try {
    load_and_initialise();
  } catch (...) {
    starting = false;
    throw;
  }
}

bool driver_is_started() {
  if (!Permit::available()) {
    return false;
  }
  if (started) {
    return true;
  }
  int devices = 0;
  if ((functions == nullptr && !adopt_loaded_library()) ||
      driver().cuDeviceGetCount(&devices) != CUDA_SUCCESS) {
    return false;
  }
  stop_before_handlers_so_far();
  started = true;
  return true;
}

// While we are starting the driver, asking would wait for that.
bool driver_was_seen_started() {
  return (started || (!starting && Clock::now() >= next_probe.load())) && driver_is_started();
}

const Driver& driver() { return *functions.load(std::memory_order_acquire); }

int driver_version() {
  int version = 0;
  GPUCRYPT_CUDA(cuDriverGetVersion, &version);
  return version;
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

bool is_passing(const std::exception& error) noexcept {
  const auto* from_driver = dynamic_cast<const DriverError*>(&error);
  if (from_driver == nullptr) {
    return dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  }
  switch (from_driver->code) {
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_MPS_MAX_CLIENTS_REACHED:
    case CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED:
    case CUDA_ERROR_INVALID_VALUE:
      return true;
    default:
      return false;
  }
}

void check(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) {
    return;
  }
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver().cuGetErrorName(result, &name);
  driver().cuGetErrorString(result, &meaning);
  throw DriverError(result, std::string(function) +
                                " failed: " + (meaning != nullptr ? meaning : "unknown") + " (" +
                                (name != nullptr ? name : std::to_string(result)) + ")");
}

Permit::Permit() {
  ++permits;
  if (const char* reason = obstacle()) {
    --permits;
    throw Absent(reason);
  }
}

Permit::~Permit() { --permits; }

const char* obstacle() noexcept {
  if (lost_to_fork) {
    return "CUDA is unusable after a fork from a process that had started it";
  }
  return exiting ? "the process is exiting" : nullptr;
}

void note_fork() noexcept {
  if (starting || started) {
    lost_to_fork = true;
  }
  permits = 0;
}

}  // namespace gpucrypt::gpu
