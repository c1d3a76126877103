// Built with AVX2, VAES and VPCLMULQDQ.
#include "provider/cpu/aes_vector.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

constinit const Implementation kAesVaes256 = VectorAes<2>::implementation("vaes256");

}  // namespace gpucrypt::cpu
