// All that the provider sees of CUDA. Failures are thrown as gpu::Error.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "ciphers/expanded_key.h"
#include "ciphers/operation.h"
#include "ciphers/wiped.h"
#include "cuda/kernels/batch.h"

namespace gpucrypt::kernels {
struct HashBatch;
}  // namespace gpucrypt::kernels

namespace gpucrypt::gpu {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// There is no GPU to use, as opposed to one that has failed.
struct Absent : Error {
  using Error::Error;
};

struct Settings {
  std::vector<int> devices;  // empty for all
  size_t pinned_memory = size_t{256} << 20;
  size_t chunk_size = size_t{4} << 20;
  unsigned block_size = 0;    // the most threads in a block; 0 for all that fit
  bool constant_time = true;  // without it, data that stays on the device gets AES by tables
};

constexpr int kAnyDevice = -1;

// Managed memory counts as ordinary or as device memory, whichever the caller says.
enum class Memory : uint8_t { ordinary, pinned, device, managed };

// What lies at an address, and the range around it of which the same is true.
struct Location {
  Memory memory = Memory::ordinary;
  int device = kAnyDevice;
  uintptr_t begin = 0;
  uintptr_t end = 0;
  bool may_continue = false;  // a reservation of addresses, whose buffer may run on into the next
};

// Where all the inputs of some pieces lie, or all their outputs.
struct Side {
  Memory memory = Memory::ordinary;
  bool one_allocation = true;  // so that one transfer may span neighbouring pieces
};

// Whose secrets a launch carries: the serial number of a cipher context, or this for several.
constexpr uint64_t kSeveralOwners = 0;

// What a GCM message has besides its data.
struct Envelope {
  const uint8_t* iv;
  std::span<const uint8_t> aad;
  uint8_t* tag;  // written by encryption, read by decryption
  int* status;   // set to a kernels::Status
};

// Those of a job's messages. Several threads may ask at once.
struct Envelopes {
  virtual Envelope of(size_t message) const = 0;

  size_t iv_size = 0;
  size_t tag_size = 0;
  size_t longest_aad = 0;

 protected:
  ~Envelopes() = default;
};

// What the pieces of a launch have in common.
struct Work {
  Operation operation;
  Side input;
  Side output;
  bool in_place = false;      // true if any piece is
  bool wants_results = true;  // if not, they stay on the device, which saves a transfer
  uint64_t owner = kSeveralOwners;
  // If set, each piece is a whole message, and may be empty. The GPU then starts from its IV,
  // hashes its AAD, and makes or checks its tag. A wrong tag zeroes its output, unless `in_place`.
  const Envelopes* envelopes = nullptr;
  // If set, the pieces have raw keys of this size, which the GPU expands.
  size_t raw_key_size = 0;
};

// A message or a part of one. It is empty only if it has an envelope.
struct HostPiece {
  const uint8_t* in;
  uint8_t* out;
  Block iv;
  Block result;  // set by Slot::finish(), if wanted: see Operation::has_result()
  const ExpandedKey* key;
  const uint8_t* raw_key;  // see Work::raw_key_size
  size_t message;          // its index in the job
  uint32_t size;
  uint32_t blocks_after;
};

using Pieces = WipedVector<HostPiece>;

// The most that one launch takes.
struct Room {
  size_t bytes;
  size_t pieces;
  size_t keys = SIZE_MAX;  // the first piece's, and one more each time that the key changes
};

// A stream with a pinned buffer and a device buffer: room for one launch in flight. A slot that
// throws has stopped touching the caller's memory, and has told its device.
class Slot {
 public:
  // Somewhere to keep a launch's pieces, which stays warm from one lease to the next.
  virtual Pieces& pieces() = 0;
  // Starts the copies and the kernels. The pieces must last until finish().
  virtual void submit(const Work& work, std::span<HostPiece> pieces) = 0;
  virtual bool is_done() = 0;
  // Waits, and delivers the output. Returns how many of its bytes went through the pinned buffer.
  virtual size_t finish() = 0;
  // Whether the last launch may have written to the caller's memory before finish().
  virtual bool wrote_directly() const = 0;
  virtual void release() noexcept = 0;

 protected:
  ~Slot() = default;
};

struct ReleaseSlot {
  void operator()(Slot* slot) const noexcept { slot->release(); }
};
using SlotLease = std::unique_ptr<Slot, ReleaseSlot>;

// Expanded keys on one GPU. Destruction waits for the work queued there, and wipes them.
// Thread-safe.
class KeyTable {
 public:
  virtual ~KeyTable() = default;
  // Gives the batch these keys, queues it on the caller's stream, and returns.
  virtual void enqueue(kernels::Batch batch, uint64_t stream) = 0;
  // The same, but waits, and gives the statuses. A forged message in place gets its input back.
  virtual std::vector<kernels::Status> run(kernels::Batch batch, uint64_t stream) = 0;
  // Notes that the batch just queued there writes these, for Gpus::wait_for_batches().
  virtual void track(std::span<const int32_t> statuses, uint64_t stream) = 0;
};

struct Copy {
  void* to;
  const void* from;  // null for zeros
  size_t size;
};

// The best of the states of the process's GPUs.
enum class Availability : uint8_t { unavailable, asleep, starting, ready };

// The GPUs of this process. Thread-safe.
class Gpus {
 public:
  static std::unique_ptr<Gpus> create(const Settings& settings);
  // Only for one that has started nothing.
  virtual ~Gpus() = default;

  // These five only read memory: no lock, no system call.
  virtual Availability availability() const = 0;
  virtual size_t ready_count() const = 0;
  virtual size_t pinned_bytes() const = 0;
  // Whether open() would have nothing to do.
  virtual bool is_open(int device) const = 0;
  // Whether a device, or any, is yet to be tried, or failed for a passing cause some time ago.
  virtual bool is_worth_opening(int device) const = 0;

  // Loads the driver, but starts no device.
  virtual void list() = 0;
  // Starts and tests one device or all. Throws if none of them is usable, or else returns what was
  // wrong with the others.
  virtual std::string open(int device) = 0;
  // The devices that could give such memory, best first. Any can pin, so started ones come first.
  virtual std::vector<int> candidates_for(Memory memory) = 0;
  // The devices on which the host program has already started CUDA.
  virtual std::vector<int> started_by_host() = 0;
  virtual std::string describe_devices() = 0;
  virtual std::string driver_version() = 0;

  // Never starts CUDA: where nobody has, or where it can't be used, all memory is ordinary.
  virtual Location locate(const void* address) = 0;
  // A cheaper hint, which for some milliseconds may still call newly pinned memory ordinary.
  virtual Location locate_host_memory(const void* address) = 0;

  virtual Room room(const Work& work) const = 0;
  // Empty if every slot is busy and `wait` is false. Never wait while holding a slot. Unless
  // `will_stage`, a new slot puts off pinning its buffer.
  virtual SlotLease acquire(int device, bool wait, bool will_stage) = 0;
  // Wipes the slots that have been idle for so long. Returns whether any other holds secrets.
  virtual bool wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept = 0;
  // Wipes the slots that may hold that owner's secrets, or with kSeveralOwners, anyone's.
  virtual void wipe_slots_of(uint64_t owner) noexcept = 0;

  // Queues the batch on the caller's stream, and returns.
  virtual void hash(int device, const kernels::HashBatch& batch, uint64_t stream) = 0;

  // These wait until they are done.
  virtual void wait_for_stream(int device, uint64_t stream) = 0;
  virtual void wait_for_batches(int device, std::span<const int32_t> statuses) = 0;
  virtual void copy(int device, std::span<const Copy> copies) = 0;
  virtual void* allocate(int device, Memory memory, size_t size) = 0;
  // From keys of `key_size` bytes, laid end to end.
  virtual std::unique_ptr<KeyTable> load_keys(int device, Operation operation,
                                              std::span<const uint8_t> keys, size_t key_size) = 0;
  // First waits for the work that is queued on the GPUs that can reach the buffer.
  virtual void deallocate(void* buffer) noexcept = 0;
};

// Call in a new child process. If the parent had started CUDA, every later use fails.
void note_fork() noexcept;
// Why CUDA can't be used in this process any more, or null.
const char* obstacle() noexcept;

}  // namespace gpucrypt::gpu
