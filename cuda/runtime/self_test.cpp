#include "cuda/runtime/self_test.h"

#include <array>
#include <cstring>
#include <numeric>

namespace gpucrypt::gpu {
namespace {

// The examples of FIPS 197, appendix C, whose keys count up from zero, and 3DES on the same input.
struct KnownAnswer {
  Algorithm algorithm;
  size_t key_size;
  std::array<uint64_t, 2> ciphertext;
};

constexpr std::array<uint64_t, 2> kPlaintext = {0x0011223344556677, 0x8899aabbccddeeff};
constexpr std::array<KnownAnswer, 4> kAnswers = {{
    {Algorithm::des3, 24, {0x97a25ba82b564f4c, 0}},
    {Algorithm::aes128, 16, {0x69c4e0d86a7b0430, 0xd8cdb78070b4c55a}},
    {Algorithm::aes192, 24, {0xdda97ca4864cdfe0, 0x6eaf70a0ec0d7191}},
    {Algorithm::aes256, 32, {0x8ea2b7ca516745bf, 0xeafc49904b496089}},
}};

Block to_block(const std::array<uint64_t, 2>& halves) {
  return gf128::convert({{uint32_t(halves[0] >> 32), uint32_t(halves[0]), uint32_t(halves[1] >> 32),
                          uint32_t(halves[1])}});
}

void expect(const Block& actual, const Block& expected, size_t size) {
  if (std::memcmp(&actual, &expected, size) != 0) {
    throw Error("it gave a wrong answer in the known-answer test");
  }
}

// One known block serves every mode: given as the IV, it turns zeros into its ciphertext.
void check_operation(Slot& slot, const KnownAnswer& answer, Operation operation) {
  std::array<uint8_t, 32> key_bytes{};
  std::iota(key_bytes.begin(), key_bytes.end(), 0);
  const Block plaintext = to_block(kPlaintext);
  const Block ciphertext = to_block(answer.ciphertext);
  ExpandedKey key{};
  key.expand(operation, std::span(key_bytes).first(answer.key_size));
  if (operation.mode == Mode::gcm) {
    gf128::make_powers(plaintext, key.powers);
  }

  const Block clear = operation.mode == Mode::ecb ? plaintext : Block{};
  Block data = operation.encrypt ? clear : ciphertext;
  Piece piece{};
  piece.in = piece.out = reinterpret_cast<uint8_t*>(&data);
  piece.iv = plaintext;
  piece.key = &key;
  piece.size = uint32_t(operation.block_size());
  slot.submit({operation, {}, {}, true}, {&piece, 1});
  slot.finish();

  expect(data, operation.encrypt ? ciphertext : clear, piece.size);
  if (operation.mode == Mode::gcm) {
    expect(piece.result, gf128::multiply(gf128::convert(ciphertext), plaintext), sizeof(Block));
  }
}

}  // namespace

void run_self_test(Slot& slot) {
  for (const KnownAnswer& answer : kAnswers) {
    for (const Mode mode : {Mode::ecb, Mode::cbc, Mode::ctr, Mode::gcm}) {
      for (const bool encrypt : {true, false}) {
        const Operation operation = {answer.algorithm, mode, encrypt};
        if (!operation.is_des() || !operation.uses_counter()) {
          check_operation(slot, answer, operation);
        }
      }
    }
  }
}

}  // namespace gpucrypt::gpu
