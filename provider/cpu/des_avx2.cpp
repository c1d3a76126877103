// Built with AVX2.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_vector.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(32)));

constinit const DesWidth kDesAvx2 =
    VectorDes<Word, des::gate2_circuits::Circuits>::width("avx2", 1800);

}  // namespace gpucrypt::cpu
