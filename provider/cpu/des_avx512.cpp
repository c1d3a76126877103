// Built with AVX-512F, where a three-input gate is one vpternlog.
#include "ciphers/des_sboxes_lut3.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(64)));

constinit const Implementation kDesAvx512 =
    DesBackend<Word, des::lut3_circuits::Circuits, 4500>::implementation("avx512");

}  // namespace gpucrypt::cpu
