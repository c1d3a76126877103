// Built with AVX-512F, where a three-input gate is one vpternlog.
#include "ciphers/des_sboxes_lut3.h"
#include "provider/cpu/des_vector.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(64)));

constinit const DesWidth kDesAvx512 =
    VectorDes<Word, des::lut3_circuits::Circuits>::width("avx512", 4500);

}  // namespace gpucrypt::cpu
