// Built with AVX-512F, where a three-input gate is one vpternlog.
#include "ciphers/des_sboxes_lut3.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"
#if __has_include("provider/cpu/des_width.h")
#include "provider/cpu/des_vector.h"
#endif

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(64)));

constinit const Implementation kDesAvx512 =
    DesBackend<Word, des::lut3_circuits::Circuits, 4500>::implementation("avx512");

#if __has_include("provider/cpu/des_width.h")
constinit const DesWidth kDesWidthAvx512 =
    VectorDes<Word, des::lut3_circuits::Circuits>::width("avx512", 4500);
#endif

}  // namespace gpucrypt::cpu
