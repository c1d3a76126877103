// Built with AVX2.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(32)));

constinit const Implementation kDesAvx2 =
    DesBackend<Word, des::gate2_circuits::Circuits, 1800>::implementation("avx2");

}  // namespace gpucrypt::cpu
