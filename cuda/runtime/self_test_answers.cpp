#include "cuda/runtime/self_test_answers.h"

#include <array>
#include <cstring>
#include <numeric>

#include "ciphers/aes_tables.h"
#include "ciphers/counter.h"
#include "ciphers/des.h"
#include "ciphers/des_sboxes_gate2.h"
#include "cuda/gpu.h"

namespace gpucrypt::gpu::self_test {
namespace {

// The examples of FIPS 197, appendix C, and DES on the first half of the same input. Only the
// first eight bytes of each ciphertext are kept.
struct KnownAnswer {
  Algorithm algorithm;
  size_t key_size;
  uint64_t ciphertext;
};

constexpr std::array<KnownAnswer, 6> kKnownAnswers = {{
    {Algorithm::des, 8, 0x3ef0a891cf8ed990},
    {Algorithm::des3, 16, 0xd117bd6373549faa},
    {Algorithm::des3, 24, 0x97a25ba82b564f4c},
    {Algorithm::aes128, 16, 0x69c4e0d86a7b0430},
    {Algorithm::aes192, 24, 0xdda97ca4864cdfe0},
    {Algorithm::aes256, 32, 0x8ea2b7ca516745bf},
}};
constexpr Block kKnownPlaintext = {{0x33221100, 0x77665544, 0xbbaa9988, 0xffeeddcc}};

static_assert(std::ranges::all_of(kCiphers, [](const CipherSpec& cipher) {
  return std::ranges::any_of(kKnownAnswers, [&](const KnownAnswer& known) {
    return known.algorithm == cipher.algorithm && known.key_size == cipher.key_size;
  });
}));

Block to_block(std::span<const uint8_t> bytes) {
  Block block{};
  std::memcpy(&block, bytes.data(), std::min(bytes.size(), sizeof(block)));
  return block;
}

struct PlainTables {
  template <int Rotation, int Byte>
  uint32_t get(uint32_t word) const {
    return std::rotl(aes::kRoundTables.entry[1][word >> 8 * Byte & 0xFF], 8 * Rotation);
  }
};

void encrypt_with_aes(const ExpandedKey& key, int rounds, std::span<Block> blocks) {
  aes::RoundKeys keys = {{}, rounds};
  for (int place = 0; place <= aes::kMostRounds; ++place) {
    std::memcpy(&keys.round[place], key.words + ptrdiff_t{4} * keys.round_at(place), sizeof(Block));
  }
  for (Block& block : blocks) {
    block = aes::crypt<true>(PlainTables{}, keys, block);
  }
}

// With other circuits than the kernels use.
void encrypt_with_des(const ExpandedKey& key, int passes, std::span<Block> blocks) {
  using Circuits = des::gate2_circuits::Circuits;
  des::Schedule schedule;
  for (int i = 0; i < des::kScheduleMasks; ++i) {
    schedule.mask[i] = des::make_mask(des::kRecipes[1].mask[i], key.words, Circuits::kInverted);
  }
  for (size_t first = 0; first < blocks.size(); first += 64) {
    const size_t count = std::min<size_t>(64, blocks.size() - first);
    std::array<uint64_t, 64> words{};
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&words[i], &blocks[first + i], sizeof(uint64_t));
    }
    transpose<uint64_t>(words.data());
    des::crypt_slices<Circuits>(words.data(), schedule, passes, [] {});
    transpose<uint64_t>(words.data());
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&blocks[first + i], &words[i], sizeof(uint64_t));
    }
  }
}

// The bare block cipher. A known answer goes through it along with the blocks.
std::vector<Block> encrypt_blocks(const CipherSpec& cipher, std::vector<Block> blocks) {
  const Operation bare = {cipher.algorithm, Mode::ecb, true};
  ExpandedKey key;
  key.expand(bare, key_bytes(cipher));
  blocks.push_back(kKnownPlaintext);
  if (bare.is_des()) {
    encrypt_with_des(key, bare.des_passes(), blocks);
  } else {
    encrypt_with_aes(key, bare.aes_rounds(), blocks);
  }
  const Block answer = gf128::convert(blocks.back());
  blocks.pop_back();
  for (const KnownAnswer& known : kKnownAnswers) {
    if (known.algorithm == cipher.algorithm && known.key_size == cipher.key_size &&
        known.ciphertext != (uint64_t{answer.word[0]} << 32 | answer.word[1])) {
      throw Error(std::string("the host's ") + cipher.name + " failed its known-answer test");
    }
  }
  return blocks;
}

std::vector<Block> split(std::span<const uint8_t> bytes, size_t block_size) {
  std::vector<Block> blocks;
  for (size_t offset = 0; offset < bytes.size(); offset += block_size) {
    blocks.push_back(to_block(bytes.subspan(offset)));
  }
  return blocks;
}

Bytes concatenate(const std::vector<Block>& blocks, size_t block_size, size_t size) {
  Bytes bytes(blocks.size() * block_size);
  for (size_t i = 0; i < blocks.size(); ++i) {
    std::memcpy(&bytes[i * block_size], &blocks[i], block_size);
  }
  bytes.resize(size);
  return bytes;
}

std::vector<Block> running_ivs(Operation decryption, const Block& iv,
                               const std::vector<Block>& ciphertext) {
  std::vector<Block> ivs(ciphertext.size());
  for (size_t i = 0; i < ivs.size() && decryption.has_iv(); ++i) {
    if (decryption.uses_counter()) {
      ivs[i] = advance_counter(iv, i, decryption.rules().chaining);
    } else {
      ivs[i] = i == 0 ? iv : ciphertext[i - 1];
    }
  }
  return ivs;
}

}  // namespace

Bytes pattern(size_t size) {
  Bytes bytes(size);
  uint32_t state = uint32_t(size);
  for (uint8_t& byte : bytes) {
    state = state * 69069 + 1;
    byte = uint8_t(state >> 24);
  }
  return bytes;
}

Bytes key_bytes(const CipherSpec& cipher) {
  Bytes key(cipher.key_size);
  std::iota(key.begin(), key.end(), 0);
  return key;
}

ExpandedKey expanded_key(const CipherSpec& cipher, bool encrypt) {
  ExpandedKey key{};
  key.expand(cipher.operation(encrypt), key_bytes(cipher));
  if (cipher.operation(encrypt).is_authenticated()) {
    gf128::make_powers(gf128::convert(encrypt_blocks(cipher, {{}}).front()), key.powers);
  }
  return key;
}

// The pattern stands for whichever of a mode's values lets the others follow by encryption alone,
// with no block waiting for another: a stream mode's ciphertext, or else what enters the cipher.
Sample make_sample(const CipherSpec& cipher, const Block& iv, size_t size) {
  const Operation decryption = cipher.operation(false);
  const size_t block_size = decryption.block_size();
  std::vector<Block> plaintext = split(pattern(size), block_size);
  const std::vector<Block> ciphertext =
      decryption.is_stream() ? plaintext : encrypt_blocks(cipher, plaintext);
  std::vector<Block> masks = running_ivs(decryption, iv, ciphertext);
  if (decryption.is_stream()) {
    masks = encrypt_blocks(cipher, masks);
  }
  for (size_t i = 0; i < plaintext.size(); ++i) {
    plaintext[i] = plaintext[i] ^ masks[i];
  }
  return {concatenate(plaintext, block_size, size), concatenate(ciphertext, block_size, size)};
}

gf128::Element ghash(const ExpandedKey& key, std::span<const uint8_t> bytes, gf128::Element start) {
  for (const Block& block : split(bytes, sizeof(Block))) {
    start = gf128::multiply(start ^ gf128::convert(block), key.powers.of[0]);
  }
  return start;
}

SealedSample seal_sample(const CipherSpec& cipher, const Bytes& iv, const Bytes& aad, size_t size) {
  const ExpandedKey key = expanded_key(cipher, true);
  const auto close = [&](const gf128::Element& hash, uint64_t first_size, uint64_t second_size) {
    const gf128::Element lengths = gf128::lengths_block(first_size, second_size);
    return gf128::convert(gf128::multiply(hash ^ lengths, key.powers.of[0]));
  };
  const auto next = [](const Block& counter) {
    return advance_counter(counter, 1, Chaining::counter32);
  };
  const Block counter = iv.size() == 12 ? next(to_block(iv)) : close(ghash(key, iv), 0, iv.size());
  const Sample sample = make_sample(cipher, next(counter), size);
  const Block hash = close(ghash(key, sample.ciphertext, ghash(key, aad)), aad.size(), size);
  return {sample, hash ^ encrypt_blocks(cipher, {counter}).front()};
}

}  // namespace gpucrypt::gpu::self_test
