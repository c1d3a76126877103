// Built for the baseline: SSE2, NEON, or pairs of plain words.
#include "ciphers/des_sboxes_gate2.h"
#include "provider/cpu/des_backend.h"
#include "provider/cpu/implementations.h"
#if __has_include("provider/cpu/des_width.h")
#include "provider/cpu/des_vector.h"
#endif

namespace gpucrypt::cpu {

using Word = uint64_t __attribute__((vector_size(16)));

constinit const Implementation kDesPortable =
    DesBackend<Word, des::gate2_circuits::Circuits, 800>::implementation("portable");

#if __has_include("provider/cpu/des_width.h")
constinit const DesWidth kDesWidthPortable =
    VectorDes<Word, des::gate2_circuits::Circuits>::width("portable", 800);
#endif

}  // namespace gpucrypt::cpu
