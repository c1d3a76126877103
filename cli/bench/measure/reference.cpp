#include "cli/bench/measure/reference.h"

#include <algorithm>
#include <tuple>

namespace gpucrypt::cli::bench {
namespace {

constexpr std::uint64_t kIvSeed = 1;
constexpr std::uint64_t kFirstKeySeed = 2;

std::size_t key_count(const Workload& work) { return work.own_keys ? work.callers : 1; }

auto identity(const Workload& work) {
  return std::tuple(work.cipher, work.direction, work.size, work.messages, work.call,
                    key_count(work));
}

// `length` bytes of `whole` as a single message with a zero IV.
Job slice(const Job& whole, std::size_t offset, std::size_t length) {
  return {.work = {.cipher = whole.work.cipher, .direction = whole.work.direction, .size = length},
          .in = whole.in + offset,
          .out = whole.out + offset,
          .key = whole.key,
          .ivs = std::vector<std::uint8_t>(kIvStride),
          .tags = std::vector<std::uint8_t>(kTagLength)};
}

}  // namespace

void Reference::prepare(const Workload& work) {
  const bool known = ready_ && identity(work) == identity(work_);
  work_ = work;
  if (known) {
    return;
  }
  ready_ = false;
  ivs_ = random_bytes(work.messages * kIvStride, kIvSeed);
  tags_.assign(key_count(work), std::vector<std::uint8_t>(work.messages * kTagLength));
  input_ = source_.bytes(work.bytes());
  std::uint8_t* computed = computed_.reserve(work.bytes() * key_count(work));
  output_ = computed;
  // Tags and padding must be valid. Otherwise any bytes will do as ciphertext.
  const bool reversed =
      (work.cipher->mode == Mode::kGcm || work.call == Call::kPaddedMessage) && !work.encrypts();
  for (std::size_t key = 0; key < key_count(work) && work.call != Call::kNewContext; ++key) {
    Job whole = job(key);
    whole.out = computed + key * work.bytes();
    whole.work.direction = reversed ? Direction::kEncrypt : work.direction;
    compute(whole);
    tags_[key] = whole.tags;
  }
  if (reversed) {
    std::swap(input_, output_);
  }
  ready_ = true;
}

Job Reference::job(std::size_t caller) const {
  const std::uint64_t seed = kFirstKeySeed + (work_.own_keys ? caller : 0);
  return {.work = work_,
          .in = input_,
          .out = nullptr,
          .key = random_bytes(work_.cipher->key_length, seed),
          .ivs = ivs_,
          .tags = tags(caller)};
}

const std::uint8_t* Reference::output(std::size_t caller) const {
  return output_ + (work_.own_keys ? caller * work_.bytes() : 0);
}

const std::vector<std::uint8_t>& Reference::tags(std::size_t caller) const {
  return tags_[work_.own_keys ? caller : 0];
}

void Reference::compute(Job& whole) {
  const Mode mode = whole.work.cipher->mode;
  const bool local = mode == Mode::kEcb || (mode == Mode::kCbc && !whole.work.encrypts());
  if (whole.work.call == Call::kPaddedMessage) {
    run_stock(whole);
  } else if (local && whole.work.call == Call::kUpdate) {
    compute_periodic(whole);
  } else {
    compute_messages(whole);
  }
}

void Reference::compute_messages(Job& whole) {
  const std::size_t size = whole.work.size;
  const std::size_t group = std::max<std::size_t>(kMiB / size, 1);
  crew_.share(whole.work.messages, group, [&](std::size_t first, std::size_t count) {
    for (std::size_t index = first; index < first + count; ++index) {
      Job message = slice(whole, index * size, size);
      std::copy_n(&whole.ivs[index * kIvStride], kIvStride, message.ivs.begin());
      run_stock(message);
      std::ranges::copy(message.tags, &whole.tags[index * kTagLength]);
    }
  });
}

// In ECB and in CBC decryption, a block's output depends on its input and the block before. Past
// the first block, the output therefore repeats as the input does. That spares stock 3DES, at
// nearly a minute per GiB, all but one period, and the cores share that.
void Reference::compute_periodic(const Job& whole) {
  const std::size_t block = whole.work.cipher->block_length;
  const std::size_t head = std::min(whole.work.size, block + source_.period());
  crew_.share(head, 16 * kKiB, [&](std::size_t offset, std::size_t length) {
    Job piece = slice(whole, offset, length);
    std::copy_n(offset == 0 ? whole.ivs.data() : piece.in - block, block, piece.ivs.begin());
    run_stock(piece);
  });
  crew_.share(whole.work.size - head, kMiB, [&](std::size_t offset, std::size_t length) {
    repeat({whole.out + block, source_.period()}, offset, length, whole.out + head + offset);
  });
}

void Reference::run_stock(Job& job) const { stock_.start(job)->call(); }

}  // namespace gpucrypt::cli::bench
