// Built with AVX-512, VAES and VPCLMULQDQ.
#include "provider/cpu/aes_vector.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

constinit const Implementation kAesVaes512 = VectorAes<4>::implementation("vaes512");

}  // namespace gpucrypt::cpu
