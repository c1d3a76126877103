/* What a C program does for one AES-GCM message, timed in C. */
#include <limits.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <time.h>

#include "gpucrypt.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

/* Encrypts with a context that already has its key. Returns the seconds taken, or -1. */
double time_encryption(EVP_CIPHER_CTX* context, const unsigned char* nonce, const unsigned char* in,
                       unsigned char* out, size_t size, int memory, unsigned char* tag) {
  const OSSL_PARAM placement[] = {OSSL_PARAM_int(GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY, &memory),
                                  OSSL_PARAM_int(GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY, &memory),
                                  OSSL_PARAM_END};
  if (size > INT_MAX || !EVP_CIPHER_CTX_set_params(context, placement)) {
    return -1;
  }
  int written = 0;
  const double start = now();
  const int ok = EVP_EncryptInit_ex2(context, NULL, NULL, nonce, NULL) &&
                 EVP_EncryptUpdate(context, out, &written, in, (int)size) &&
                 EVP_EncryptFinal_ex(context, out + written, &written) &&
                 EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, tag) > 0;
  return ok ? now() - start : -1;
}
