#include "cuda/runtime/self_test.h"

#include <cstring>
#include <set>

#include "cuda/kernels/registry.h"
#include "cuda/runtime/self_test_trial.h"

namespace gpucrypt::gpu {
namespace self_test {
namespace {

using kernels::KernelInfo;
using kernels::Status;

// Two turns of the kernel's main loop, then a row that isn't full, and a short block if allowed.
uint32_t piece_size(const kernels::Shape& shape, Operation operation) {
  const uint32_t turn = shape.row_bytes * shape.rows_at_once;
  return uint32_t((operation.is_des() ? turn : 2 * turn) + 3 * operation.block_size() +
                  (operation.is_stream() ? 5 : 0));
}

// What Operation::has_result() speaks of. A serial mode has no next IV after a short block.
Block result_of(Operation operation, const ExpandedKey& key, const Bytes& ciphertext) {
  if (operation.is_authenticated()) {
    return ghash(key, ciphertext);
  }
  Block result{};
  if (operation.is_serial()) {
    const size_t size = operation.block_size();
    std::memcpy(&result, &ciphertext[ciphertext.size() - size], size);
  }
  return result;
}

// A counter that carries as far as it can, in the middle of the second row.
constexpr Block kCarryingIv = {{0x03020100, ~0U, ~0U, 0xD8FFFFFF}};
constexpr Block kPlainCounter = {{1, 2, 3, 0xD8FF0000}};

// Two pieces, of which one is as badly aligned as the kernel allows.
void add_cipher(Trial& trial, const KernelInfo& kernel, const CipherSpec& cipher, bool encrypt,
                bool aligned_first = true, const Block& iv = kCarryingIv) {
  const Operation operation = cipher.operation(encrypt);
  const uint32_t size = piece_size(kernel.shape, operation);
  const Sample sample = make_sample(cipher, iv, size);
  const Bytes& in = encrypt ? sample.plaintext : sample.ciphertext;
  const Bytes& out = encrypt ? sample.ciphertext : sample.plaintext;
  const ExpandedKey key = expanded_key(cipher, encrypt);

  const uint32_t rows =
      operation.is_serial() ? 0 : kernels::divide_up(size, kernel.shape.row_bytes);
  const bool by_eights = kernel.traits->needs_alignment;
  std::array<kernels::Piece, 2> pieces = {
      {{trial.input(in), trial.output(out), iv, size, 0, 0, 0},
       {trial.input(in, by_eights ? 8 : 5), trial.output(out, by_eights ? 8 : 11), iv, size, rows,
        0, 0}}};
  if (!aligned_first) {
    std::swap(pieces[0].in, pieces[1].in);
    std::swap(pieces[0].out, pieces[1].out);
  }

  const Block result = result_of(operation, key, sample.ciphertext);
  const Bytes results = bytes_of(std::array{result, result});
  const kernels::Launch launch = {
      .pieces = trial.input<kernels::Piece>(bytes_of(pieces)),
      .keys = trial.input(bytes_of(key)),
      .results = operation.is_serial() && operation.is_stream()
                     ? reinterpret_cast<Block*>(trial.scratch(results.size()))
                     : trial.changing<Block>(Bytes(results.size()), results),
      .piece_count = 2,
      .rows = std::max(2 * rows, 1U),
      .operation = operation};
  trial.add(std::string(kernel.name) + " with " + cipher.name,
            [launch, id = kernel.id](const KernelSet& kernels, CUstream stream) {
              kernels.launch_on_two_warps(id, launch, stream);
            });
}

// A table kernel has code for each size of key. A constant-time one only loops for longer.
void add_ciphers(Trial& trial, const KernelInfo& kernel) {
  for (const bool encrypt : {true, false}) {
    for (const CipherSpec& cipher : kCiphers) {
      if (kernel.serves(cipher.operation(encrypt))) {
        add_cipher(trial, kernel, cipher, encrypt);
        // Only the first piece is sure to meet both kinds of warp.
        if (kernel.is_mixed()) {
          add_cipher(trial, kernel, cipher, encrypt, false);
        }
        if (kernel.traits->constant_time) {
          // Such a carry rules the shortcut out.
          if (cipher.operation(encrypt).rules().chaining == Chaining::counter128) {
            add_cipher(trial, kernel, cipher, encrypt, true, kPlainCounter);
          }
          break;
        }
      }
    }
  }
}

void add_key_expansions(Trial& trial) {
  std::set<std::tuple<bool, size_t, bool, bool>> forms;
  for (const CipherSpec& cipher : kCiphers) {
    const Operation operation = cipher.operation(false);
    if (!forms
             .emplace(operation.is_des(), cipher.key_size,
                      operation.is_des() || operation.runs_forward(), operation.is_authenticated())
             .second) {
      continue;
    }
    const kernels::KeyExpansion keys = {
        .raw = trial.input(key_bytes(cipher), 1),
        .expanded = trial.changing<ExpandedKey>(Bytes(sizeof(ExpandedKey)),
                                                bytes_of(expanded_key(cipher, false))),
        .count = 1,
        .key_size = uint32_t(cipher.key_size),
        .operation = operation};
    trial.add(
        std::string("the key schedule of ") + cipher.name,
        [keys](const KernelSet& kernels, CUstream stream) { kernels.expand_keys(keys, stream); });
  }
}

// Messages with long AAD, with short AAD, and with no data, then two that can't run. Decryption
// gets IVs that must be hashed, and its second message a forged tag and another copy of the key.
kernels::Batch lay_out_batch(Trial& trial, const CipherSpec& cipher, bool encrypt) {
  constexpr size_t kCount = 5;
  constexpr size_t kFit = 3;
  constexpr uint32_t kLongest = 2000;
  constexpr uint32_t kTagLength = 15;
  constexpr std::array<uint64_t, kCount> kLengths = {1100, 37, 0, kLongest + 1, 16};
  constexpr std::array<uint64_t, kCount> kAadLengths = {kLongest, 21, 3, 0, 0};
  const std::array<uint32_t, kCount> key_indices = {0, encrypt ? 0U : 1U, 0, 0, 2};
  const ExpandedKey key = expanded_key(cipher, encrypt);
  const std::array<Status, kCount> statuses = {Status::ok, encrypt ? Status::ok : Status::bad_tag,
                                               Status::ok, Status::bad_length, Status::bad_key};
  const Bytes iv = pattern(encrypt ? 12 : 19);

  std::array<const uint8_t*, kCount> ins{};
  std::array<const uint8_t*, kCount> outs{};
  std::array<const uint8_t*, kCount> aads{};
  Bytes ivs;
  Bytes tags;
  for (size_t i = 0; i < kFit; ++i) {
    const Bytes aad = pattern(kAadLengths[i]);
    SealedSample sample = seal_sample(cipher, iv, aad, kLengths[i]);
    if (statuses[i] == Status::bad_tag) {
      sample.tag.word[3] ^= 0x010000;
      std::ranges::fill(sample.plaintext, 0);
    }
    ins[i] = trial.input(encrypt ? sample.plaintext : sample.ciphertext, i);
    outs[i] = trial.output(encrypt ? sample.ciphertext : sample.plaintext, i);
    aads[i] = trial.input(aad, 7);
    std::ranges::copy(iv, std::back_inserter(ivs));
    std::copy_n(bytes_of(sample.tag).begin(), kTagLength, std::back_inserter(tags));
  }

  const auto column = [&](const auto& pointers) {
    return kernels::Column{nullptr, 0, 0, trial.input<uint64_t>(bytes_of(pointers))};
  };
  return {.count = kCount,
          .in = column(ins),
          .out = column(outs),
          .lengths = trial.input<uint64_t>(bytes_of(kLengths)),
          .max_length = kLongest,
          .aad = column(aads),
          .aad_lengths = trial.input<uint64_t>(bytes_of(kAadLengths)),
          .max_aad_length = kLongest,
          .ivs = trial.input(ivs),
          .iv_length = uint32_t(iv.size()),
          .tags = encrypt ? trial.output(tags) : trial.input(tags),
          .tag_length = kTagLength,
          .key_indices = trial.input<uint32_t>(bytes_of(key_indices)),
          .statuses = trial.output<int32_t>(bytes_of(statuses)),
          .workspace = trial.scratch(kernels::Workspace::size(kCount)),
          .keys = trial.input<ExpandedKey>(bytes_of(std::array{key, key})),
          .key_count = 2,
          .operation = cipher.operation(encrypt)};
}

void add_batches(Trial& trial, kernels::Conditions conditions) {
  using kernels::Kernel;
  std::vector short_kernels = {Kernel::short_batch_bitsliced};
  if (conditions.has_clmad) {
    short_kernels.push_back(Kernel::short_batch_bitsliced_clmad);
    if (!conditions.constant_time) {
      short_kernels.push_back(Kernel::short_batch_tables_clmad);
    }
  }
  bool encrypt = true;
  uint32_t group_bits = 3;  // The first message has a whole bitsliced step for so many lanes.
  for (const CipherSpec& cipher : kCiphers) {
    if (!cipher.operation(encrypt).is_authenticated()) {
      continue;
    }
    const kernels::Batch batch = lay_out_batch(trial, cipher, encrypt);
    trial.add(std::string("a batch of ") + cipher.name,
              [batch](const KernelSet& kernels, CUstream stream) {
                kernels.launch_long(batch, true, stream);
              });
    for (const Kernel id : short_kernels) {
      const kernels::ShortBatch work = {lay_out_batch(trial, cipher, encrypt), group_bits};
      trial.add(std::string(kernels::kKernels[size_t(id)].name) + " with " + cipher.name,
                [id, work](const KernelSet& kernels, CUstream stream) {
                  kernels.launch_short(id, work, stream);
                });
    }
    encrypt = !encrypt;
    --group_bits;
  }
}

// One empty message, run twice with the same nonce.
void add_replay(Trial& trial) {
  const CipherSpec& cipher = *std::ranges::find(kCiphers, Mode::gcm, &CipherSpec::mode);
  const kernels::Batch batch = {
      .count = 1,
      .in = {},
      .out = {},
      .lengths = nullptr,
      .max_length = 0,
      .aad = {},
      .aad_lengths = nullptr,
      .max_aad_length = 0,
      .ivs = trial.input(pattern(12)),
      .iv_length = 12,
      .tags = trial.scratch(sizeof(Block)),
      .tag_length = sizeof(Block),
      .key_indices = nullptr,
      .statuses = trial.output<int32_t>(bytes_of(Status::reused_nonce)),
      .workspace = trial.scratch(kernels::Workspace::size(1)),
      .keys = trial.input<ExpandedKey>(bytes_of(expanded_key(cipher, true))),
      .key_count = 1,
      .operation = cipher.operation(true),
      .replay = reinterpret_cast<kernels::ReplayRecord*>(
          trial.scratch(sizeof(kernels::ReplayRecord), 0))};
  trial.add("a replay", [batch](const KernelSet& kernels, CUstream stream) {
    kernels.launch(batch, true, stream);
    kernels.launch(batch, true, stream);
  });
}

// One that is aligned and one that isn't, each for several warps.
void add_copies(Trial& trial) {
  const Bytes data = pattern(2100);
  const auto size = uint32_t(data.size());
  const kernels::CopyList list = {.count = 2,
                                  .rows = 0,
                                  .items = {{trial.input(data), trial.output(data), size},
                                            {trial.input(data, 5), trial.output(data, 11), size}}};
  trial.add("copies",
            [list](const KernelSet& kernels, CUstream stream) { kernels.copy(list, stream); });
}

// Tests every kernel that a launch could get.
std::string find_wrong_case(const KernelSet& kernels, bool constant_time, const Stream& stream,
                            const Buffer& memory) {
  Trial trial(memory.data());
  const kernels::Conditions widest = {.constant_time = constant_time,
                                      .aligned = true,
                                      .has_clmad = kernels.uses_clmad(),
                                      .can_mix = kernels.can_mix()};
  for (const KernelInfo& kernel : kernels::kKernels) {
    if (widest.allow(kernel)) {
      add_ciphers(trial, kernel);
    }
  }
  add_key_expansions(trial);
  add_batches(trial, widest);
  add_replay(trial);
  add_copies(trial);
  return trial.run(kernels, stream);
}

}  // namespace
}  // namespace self_test

void run_self_test(Context& context, const Stream& stream) {
  const Buffer memory(context, Memory::device, self_test::kImageSize);
  const Context::Scope scope(context);
  KernelSet& kernels = context.kernels();
  std::string wrong =
      self_test::find_wrong_case(kernels, context.wants_constant_time(), stream, memory);
  if (!wrong.empty() && kernels.uses_clmad()) {
    kernels.avoid_clmad();
    wrong = self_test::find_wrong_case(kernels, context.wants_constant_time(), stream, memory);
  }
  if (!wrong.empty()) {
    throw Error("it gave a wrong answer in the known-answer test, for " + wrong);
  }
}

}  // namespace gpucrypt::gpu
