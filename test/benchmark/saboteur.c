/* Preloaded to spoil gpucrypt's updates, so that a test can see the benchmark notice. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_ours(const EVP_CIPHER_CTX* ctx) {
  const OSSL_PROVIDER* provider = EVP_CIPHER_get0_provider(EVP_CIPHER_CTX_get0_cipher(ctx));
  return strstr(OSSL_PROVIDER_get0_name(provider), "gpucrypt") != NULL;
}

int EVP_CipherUpdate(EVP_CIPHER_CTX* ctx, unsigned char* out, int* outl, const unsigned char* in,
                     int inl) {
  int (*update)(EVP_CIPHER_CTX*, unsigned char*, int*, const unsigned char*, int) = NULL;
  *(void**)&update = dlsym(RTLD_NEXT, "EVP_CipherUpdate");
  const char* sabotage = getenv("SABOTAGE");
  if (sabotage == NULL || !is_ours(ctx)) {
    return update(ctx, out, outl, in, inl);
  }
  if (strcmp(sabotage, "idle") == 0) {
    *outl = inl;
    return 1;
  }
  if (strcmp(sabotage, "slow") == 0) {
    usleep(20000);
    return update(ctx, out, outl, in, inl);
  }
  const int result = update(ctx, out, outl, in, inl);
  out[inl - 1] ^= 1;
  return result;
}

/* Some builds of libcrypto bind their own calls, and then `openssl enc` never reaches the above. */
int BIO_write(BIO* b, const void* data, int dlen) {
  int (*write)(BIO*, const void*, int) = NULL;
  *(void**)&write = dlsym(RTLD_NEXT, "BIO_write");
  EVP_CIPHER_CTX* ctx = NULL;
  if (getenv("SABOTAGE") != NULL && dlen > 0 && BIO_method_type(b) == BIO_TYPE_CIPHER &&
      BIO_get_cipher_ctx(b, (void*)&ctx) > 0 && is_ours(ctx)) {
    *(unsigned char*)data ^= 1;
  }
  return write(b, data, dlen);
}
