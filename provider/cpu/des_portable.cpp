// Built for the baseline: SSE2, NEON, or pairs of plain words.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_vector.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(16)));

constinit const DesWidth kDesPortable =
    VectorDes<Word, des::gate2_circuits::Circuits>::width("portable", 800);

}  // namespace gpucrypt::cpu
