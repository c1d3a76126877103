/*
 * Decrypts AES-256-GCM from host memory straight into device memory: the ciphertext crosses the
 * link once, and the plaintext exists only on the GPU. See docs/device-memory.md.
 */
#include <gpucrypt.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSize = (1 << 20) + 3, kTagSize = 16 };

static unsigned char key[32], iv[12], tag[kTagSize], original[kSize], copied_back[kSize];

static void require(int ok, const char* what) {
  if (!ok) {
    fprintf(stderr, "%s\n", what);
    ERR_print_errors_fp(stderr);
    exit(EXIT_FAILURE);
  }
}

/* Stands for whoever wrote the data, with stock OpenSSL. */
static void encrypt_on_cpu(unsigned char* ciphertext) {
  EVP_CIPHER* cipher = EVP_CIPHER_fetch(NULL, "AES-256-GCM", "provider=default");
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  int length = 0;
  require(cipher && context && EVP_EncryptInit_ex2(context, cipher, key, iv, NULL) &&
              EVP_EncryptUpdate(context, ciphertext, &length, original, kSize) &&
              EVP_EncryptFinal_ex(context, ciphertext + length, &length) &&
              EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagSize, tag) > 0,
          "cannot encrypt");
  EVP_CIPHER_CTX_free(context);
  EVP_CIPHER_free(cipher);
}

static void decrypt_to_device(const unsigned char* ciphertext, unsigned char* on_device) {
  int output_memory = GPUCRYPT_MEMORY_DEVICE;
  const OSSL_PARAM params[] = {
      OSSL_PARAM_int(GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY, &output_memory),
      OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, kTagSize),
      OSSL_PARAM_END,
  };
  /* Insist on gpucrypt: any other provider would write to the device pointer from the CPU. */
  EVP_CIPHER* cipher = EVP_CIPHER_fetch(NULL, "AES-256-GCM", GPUCRYPT_PROPERTY);
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  int length = 0;
  require(cipher && context && EVP_DecryptInit_ex2(context, cipher, key, iv, params) &&
              EVP_DecryptUpdate(context, on_device, &length, ciphertext, kSize),
          "cannot decrypt");
  require(EVP_DecryptFinal_ex(context, on_device + length, &length), "the data is not authentic");
  EVP_CIPHER_CTX_free(context);
  EVP_CIPHER_free(cipher);
}

int main(void) {
  OSSL_PROVIDER* stock = OSSL_PROVIDER_load(NULL, "default");
  OSSL_PROVIDER* provider = OSSL_PROVIDER_load(NULL, GPUCRYPT_PROVIDER_NAME);
  require(stock && provider, "cannot load the providers");

  /* A program that links CUDA would call cudaHostAlloc() and cudaMalloc() instead. */
  const gpucrypt_allocator* memory = NULL;
  OSSL_PARAM ask[] = {OSSL_PARAM_octet_ptr(GPUCRYPT_PARAM_ALLOCATOR, &memory, 0), OSSL_PARAM_END};
  require(OSSL_PROVIDER_get_params(provider, ask) && memory, "cannot get the allocator");
  unsigned char* ciphertext = memory->allocate_pinned(memory, kSize);
  unsigned char* on_device = memory->allocate_device(memory, kSize);
  char reason[512] = "";
  ask[0] = OSSL_PARAM_construct_utf8_string(GPUCRYPT_PARAM_GPU_REASON, reason, sizeof reason);
  OSSL_PROVIDER_get_params(provider, ask);
  require(ciphertext && on_device, reason);

  require(RAND_bytes(key, sizeof key) > 0 && RAND_bytes(iv, sizeof iv) > 0 &&
              RAND_bytes(original, kSize) > 0,
          "no random bytes");
  encrypt_on_cpu(ciphertext);
  decrypt_to_device(ciphertext, on_device);

  /* A real program would launch its kernels on the plaintext here. */
  require(memory->copy(memory, copied_back, on_device, kSize), "cannot copy from the device");
  require(memcmp(copied_back, original, kSize) == 0, "the plaintext differs");
  printf("decrypted %d bytes into device memory\n", kSize);

  memory->release(memory, on_device);
  memory->release(memory, ciphertext);
  OSSL_PROVIDER_unload(provider);
  OSSL_PROVIDER_unload(stock);
  return EXIT_SUCCESS;
}
