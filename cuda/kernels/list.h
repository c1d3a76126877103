// Every kernel: its name in the fatbin and the type that implements it.
#pragma once

#include "cuda/kernels/aes.h"
#include "cuda/kernels/des.h"
#include "cuda/kernels/ghash.h"

#define GPUCRYPT_AES_KERNELS(X, bits, rounds)                     \
  X(aes##bits##_ecb_encrypt, AesBlocks<rounds, Mode::ecb, true>)  \
  X(aes##bits##_ecb_decrypt, AesBlocks<rounds, Mode::ecb, false>) \
  X(aes##bits##_cbc_encrypt, AesChains<rounds>)                   \
  X(aes##bits##_cbc_decrypt, AesBlocks<rounds, Mode::cbc, false>) \
  X(aes##bits##_counter, AesCounter<rounds>)

#define GPUCRYPT_KERNELS(X)                                 \
  GPUCRYPT_AES_KERNELS(X, 128, 10)                          \
  GPUCRYPT_AES_KERNELS(X, 192, 12)                          \
  GPUCRYPT_AES_KERNELS(X, 256, 14)                          \
  X(des_ecb, DesBlocks<Mode::ecb, true>)                    \
  X(des_ecb_unaligned, DesBlocks<Mode::ecb, false>)         \
  X(des_cbc_decrypt, DesBlocks<Mode::cbc, true>)            \
  X(des_cbc_decrypt_unaligned, DesBlocks<Mode::cbc, false>) \
  X(des_cbc_encrypt, DesChains)                             \
  X(ghash, Ghash)

namespace gpucrypt::kernels {

#define GPUCRYPT_KERNEL_ID(name, ...) name,
enum class Kernel : uint8_t { GPUCRYPT_KERNELS(GPUCRYPT_KERNEL_ID) };
#undef GPUCRYPT_KERNEL_ID

struct KernelInfo {
  const char* name;
  Shape shape;
};

#define GPUCRYPT_KERNEL_INFO(name, ...) {"gpucrypt_" #name, __VA_ARGS__::kShape},
inline constexpr KernelInfo kKernels[] = {GPUCRYPT_KERNELS(GPUCRYPT_KERNEL_INFO)};
#undef GPUCRYPT_KERNEL_INFO

// `aligned`: every pointer in the launch is a multiple of 8.
constexpr Kernel cipher_kernel(Operation operation, bool aligned) {
  if (operation.is_des()) {
    if (operation.mode == Mode::ecb) {
      return aligned ? Kernel::des_ecb : Kernel::des_ecb_unaligned;
    }
    if (operation.encrypt) {
      return Kernel::des_cbc_encrypt;
    }
    return aligned ? Kernel::des_cbc_decrypt : Kernel::des_cbc_decrypt_unaligned;
  }
  Kernel aes128 = Kernel::aes128_counter;
  if (operation.mode == Mode::ecb) {
    aes128 = operation.encrypt ? Kernel::aes128_ecb_encrypt : Kernel::aes128_ecb_decrypt;
  } else if (operation.mode == Mode::cbc) {
    aes128 = operation.encrypt ? Kernel::aes128_cbc_encrypt : Kernel::aes128_cbc_decrypt;
  }
  constexpr int kPerKeySize = int(Kernel::aes192_counter) - int(Kernel::aes128_counter);
  return Kernel(int(aes128) + kPerKeySize * (int(operation.algorithm) - int(Algorithm::aes128)));
}

// Every kernel of an operation divides its work into the same rows.
constexpr Shape shape_of(Operation operation) {
  return kKernels[size_t(cipher_kernel(operation, true))].shape;
}

}  // namespace gpucrypt::kernels
