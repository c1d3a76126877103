// Built with AVX2.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"
#if __has_include("provider/cpu/des_width.h")
#include "provider/cpu/des_vector.h"
#endif

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(32)));

constinit const Implementation kDesAvx2 =
    DesBackend<Word, des::gate2_circuits::Circuits, 1800>::implementation("avx2");

#if __has_include("provider/cpu/des_width.h")
constinit const DesWidth kDesWidthAvx2 =
    VectorDes<Word, des::gate2_circuits::Circuits>::width("avx2", 1800);
#endif

}  // namespace gpucrypt::cpu
