// Removes what work on secrets leaves in registers and on the stack.
#pragma once

#include <cstdint>
#include <cstring>

#include "ciphers/portability.h"

// Callers assume only the ABI. GCC's would otherwise keep values in the registers that it sees the
// function leave alone, such as those of wipe_upper_registers().
#if __has_attribute(noipa)
#define GPUCRYPT_PLAIN_CALL __attribute__((noipa))
#else
#define GPUCRYPT_PLAIN_CALL __attribute__((noinline))
#endif

// Zeroes registers on return, since a signal or a lazily bound symbol would save them on the stack.
// `which` is "used" for those that the function itself uses, or "all".
#if __has_attribute(zero_call_used_regs)
#define GPUCRYPT_WIPES_REGISTERS(which) \
  GPUCRYPT_PLAIN_CALL __attribute__((zero_call_used_regs(which)))
#else
#define GPUCRYPT_WIPES_REGISTERS(which) GPUCRYPT_PLAIN_CALL
#endif

namespace gpucrypt::cpu {

// To zero every vector register GCC uses VZEROALL, which misses the 16 that AVX-512 adds. Call this
// last in a function that wipes "all", or that may use all of the first 16. It lists no clobbers,
// which would make GCC zero those registers again, so nothing may follow it.
GPUCRYPT_INLINE void wipe_upper_registers() {
#if defined(__AVX512F__)
  asm volatile(
      ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
      "vpxord %%zmm\\n, %%zmm\\n, %%zmm\\n\n"
      ".endr" ::
          : "memory");
#endif
}

// Makes the compiler read keys again after this point. Left alone, it holds them all in registers,
// runs out of those, and spills secrets to the stack.
GPUCRYPT_INLINE void reload_from_memory() { asm volatile("" ::: "memory"); }

// The gap keeps what `work` calls below the padding at the top of wipe_stack()'s frame.
template <class Work>
__attribute__((noinline)) void run_below_gap(const Work& work) {
  uint8_t gap[32];
  work();
  asm volatile("" : : "r"(gap) : "memory");
}

// Static, so that each instruction set has its own copy.
template <size_t Size>
__attribute__((noinline)) static void wipe_stack() {
  uint8_t frame[Size];
  explicit_bzero(frame, sizeof(frame));
}

// Runs `work`, and zeroes the `Size` bytes of stack in which it spilled. It must leave secrets to
// functions that aren't inlined.
template <size_t Size, class Work>
GPUCRYPT_INLINE void run_and_wipe_stack(const Work& work) {
  run_below_gap(work);
  wipe_stack<Size>();
  asm volatile("");  // As a tail call, it would start a frame too high.
}

}  // namespace gpucrypt::cpu
