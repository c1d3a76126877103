// Built for the baseline: SSE2, NEON, or pairs of plain words.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(16)));

constinit const Implementation kDesPortable =
    DesBackend<Word, des::gate2_circuits::Circuits, 800>::implementation("portable");

}  // namespace gpucrypt::cpu
