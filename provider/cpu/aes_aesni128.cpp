// Built with AVX, AES-NI and PCLMULQDQ, which Valgrind can run.
#include "provider/cpu/aes_vector.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

constinit const Implementation kAesAesni128 = VectorAes<1>::implementation("aesni128");

}  // namespace gpucrypt::cpu
