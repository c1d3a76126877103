// What our own back ends share: one is compiled for each row of the mode rules.
#pragma once

#include <array>
#include <utility>

#include "provider/cpu/backend.h"

namespace gpucrypt::cpu {

// A row of the rules, as the questions that code asks at compile time. Every mode has this shape:
//
//   output = cipher(source) ^ mask
//
//                             source                    mask
//   ECB                       input                     nothing
//   CTR, GCM                  counter                   input
//   CBC decryption            input                     previous input
//   CFB decryption            previous input            input
//   CBC encryption (serial)   input ^ previous output   nothing
//   CFB encryption (serial)   previous output           input
template <size_t Index>
struct Row {
  static constexpr Operation kOperation = {{}, kModeRules[Index].mode, kModeRules[Index].encrypt};
  static constexpr bool kEncrypts = kOperation.encrypt;
  static constexpr bool kForward = kOperation.runs_forward();
  static constexpr bool kCounts = kOperation.uses_counter();
  static constexpr bool kCounts128 = kModeRules[Index].chaining == Chaining::counter128;
  static constexpr bool kChainsInput = kOperation.chains_input();
  static constexpr bool kSerial = kOperation.is_serial();
  static constexpr bool kStream = kOperation.is_stream();  // whether the mask is the input
  static constexpr bool kHashes = kOperation.is_authenticated();
};

template <class Cipher, size_t... Index>
constexpr auto make_backends(std::index_sequence<Index...> /*rows*/) {
  return std::array{Cipher::template backend<Row<Index>>()...};
}

// Implementation::backend_for, given a class with `template <class Row> Backend backend()`.
template <class Cipher>
Backend backend_for(Operation operation) {
  static constexpr auto kBackends =
      make_backends<Cipher>(std::make_index_sequence<std::size(kModeRules)>{});
  return kBackends[rules_index(operation.mode, operation.encrypt)];
}

}  // namespace gpucrypt::cpu
