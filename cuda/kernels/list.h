// Every kernel: its name in the fatbin, and the type that implements it.
#pragma once

#include "cuda/kernels/aes_bitsliced.h"
#include "cuda/kernels/aes_counters.h"
#include "cuda/kernels/aes_mixed.h"
#include "cuda/kernels/aes_short_messages.h"
#include "cuda/kernels/aes_tables.h"
#include "cuda/kernels/copies.h"
#include "cuda/kernels/des.h"
#include "cuda/kernels/keys.h"
#include "cuda/kernels/messages.h"
#include "cuda/kernels/replay_guard.h"
#include "cuda/kernels/short_messages.h"

// Only in machine code for sm_80 and later, from nvcc 13.3 or later.
#define GPUCRYPT_CLMAD_KERNELS(X)                                               \
  X(aes_tables_gcm_clmad, TableAes<Mode::gcm, true, Multiplier::clmad>)         \
  X(aes_bitsliced_gcm_clmad, BitslicedCounterAes<Mode::gcm, Multiplier::clmad>) \
  X(short_batch_tables_clmad, TableShortMessages<Multiplier::clmad>)            \
  X(short_batch_bitsliced_clmad, BitslicedShortMessages<Multiplier::clmad>)

// Of those that can serve a launch, the first is the fastest.
#define GPUCRYPT_PORTABLE_KERNELS(X)                                    \
  X(aes_mixed_ecb_encrypt, MixedAes<Mode::ecb, true>)                   \
  X(aes_mixed_ecb_decrypt, MixedAes<Mode::ecb, false>)                  \
  X(aes_mixed_cbc_decrypt, MixedAes<Mode::cbc, false>)                  \
  X(aes_mixed_cfb_decrypt, MixedAes<Mode::cfb, false>)                  \
  X(aes_tables_ecb_encrypt, TableAes<Mode::ecb, true>)                  \
  X(aes_tables_ecb_decrypt, TableAes<Mode::ecb, false>)                 \
  X(aes_tables_cbc_encrypt, SerialTableAes<Mode::cbc>)                  \
  X(aes_tables_cbc_decrypt, TableAes<Mode::cbc, false>)                 \
  X(aes_tables_cfb_encrypt, SerialTableAes<Mode::cfb>)                  \
  X(aes_tables_cfb_decrypt, TableAes<Mode::cfb, false>)                 \
  X(aes_tables_ctr, TableAes<Mode::ctr, true>)                          \
  X(aes_tables_gcm, TableAes<Mode::gcm, true>)                          \
  X(aes_bitsliced_ecb_encrypt, BitslicedAes<Mode::ecb, true>)           \
  X(aes_bitsliced_ecb_decrypt, BitslicedAes<Mode::ecb, false>)          \
  X(aes_bitsliced_cbc_encrypt, SerialBitslicedAes<Mode::cbc>)           \
  X(aes_bitsliced_cbc_decrypt, BitslicedAes<Mode::cbc, false>)          \
  X(aes_bitsliced_cfb_encrypt, SerialBitslicedAes<Mode::cfb>)           \
  X(aes_bitsliced_cfb_decrypt, BitslicedAes<Mode::cfb, false>)          \
  X(aes_bitsliced_ctr, BitslicedCounterAes<Mode::ctr>)                  \
  X(aes_bitsliced_gcm, BitslicedCounterAes<Mode::gcm>)                  \
  X(des_ecb, Des<Mode::ecb, true, true>)                                \
  X(des_ecb_unaligned, Des<Mode::ecb, true, false>)                     \
  X(des_cbc_encrypt, SerialDes<Mode::cbc>)                              \
  X(des_cbc_decrypt, Des<Mode::cbc, false, true>)                       \
  X(des_cbc_decrypt_unaligned, Des<Mode::cbc, false, false>)            \
  X(des_cfb_encrypt, SerialDes<Mode::cfb>)                              \
  X(des_cfb_decrypt, Des<Mode::cfb, false, true>)                       \
  X(des_cfb_decrypt_unaligned, Des<Mode::cfb, false, false>)            \
  X(expand_keys, ExpandKeys)                                            \
  X(copy_many, CopyMany)                                                \
  X(guard_replay, GuardReplay)                                          \
  X(short_batch_bitsliced, BitslicedShortMessages<Multiplier::integer>) \
  X(plan_batch, PlanBatch)                                              \
  X(finish_batch, FinishBatch)

#define GPUCRYPT_KERNELS(X) GPUCRYPT_CLMAD_KERNELS(X) GPUCRYPT_PORTABLE_KERNELS(X)
