/*
 * Seals pages in device memory and opens them again, with calls that only queue the work. Each page
 * has a key out of four, and its number as its AAD. See docs/device-memory.md.
 */
#include <gpucrypt.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kPages = 256, kPageSize = 4096, kKeys = 4, kKeySize = 32, kIvSize = 12, kTagSize = 16 };

/* All that the GPU reads and writes. A real program would keep these in arrays of its own. */
typedef struct {
  unsigned char pages[kPages][kPageSize];
  unsigned char ivs[kPages][kIvSize];
  unsigned char tags[kPages][kTagSize];
  uint64_t numbers[kPages];
  uint32_t key_indices[kPages];
  int32_t statuses[kPages];
} Store;

static Store original, opened;

static void require(int ok, const char* what) {
  if (!ok) {
    fprintf(stderr, "%s\n", what);
    ERR_print_errors_fp(stderr);
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  OSSL_PROVIDER* stock = OSSL_PROVIDER_load(NULL, "default");
  OSSL_PROVIDER* provider = OSSL_PROVIDER_load(NULL, GPUCRYPT_PROVIDER_NAME);
  const gpucrypt_allocator* memory = NULL;
  const gpucrypt_batch_calls* calls = NULL;
  OSSL_PARAM ask[] = {OSSL_PARAM_octet_ptr(GPUCRYPT_PARAM_ALLOCATOR, &memory, 0),
                      OSSL_PARAM_octet_ptr(GPUCRYPT_PARAM_BATCH_CALLS, &calls, 0), OSSL_PARAM_END};
  require(stock && provider && OSSL_PROVIDER_get_params(provider, ask) && memory && calls,
          "cannot load the providers");

  unsigned char secrets[kKeys * kKeySize];
  require(RAND_bytes(secrets, sizeof secrets) > 0 &&
              RAND_bytes(original.pages[0], sizeof original.pages) > 0 &&
              RAND_bytes(original.ivs[0], sizeof original.ivs) > 0,
          "no random bytes");
  for (uint32_t page = 0; page < kPages; ++page) {
    original.numbers[page] = page;
    original.key_indices[page] = page % kKeys;
  }
  gpucrypt_keys* keys =
      calls->load_keys(calls, "AES-256-GCM", secrets, kKeySize, kKeys, GPUCRYPT_ANY_DEVICE);
  OPENSSL_cleanse(secrets, sizeof secrets);
  require(keys != NULL, "cannot load the keys");

  /* A program that links CUDA would call cudaMalloc() and cudaMemcpyAsync() instead. */
  const size_t workspace_size = calls->workspace_size(keys, kPages, kPageSize);
  void* workspace = memory->allocate_device(memory, workspace_size);
  Store* store = memory->allocate_device(memory, sizeof(Store));
  require(workspace && store && memory->copy(memory, store, &original, sizeof(Store)),
          "cannot fill device memory");

  const gpucrypt_column pages = {store->pages, sizeof store->pages, kPageSize, NULL};
  const gpucrypt_batch batch = {
      .count = kPages,
      .in = pages,
      .out = pages,
      .max_length = kPageSize,
      .aad = {store->numbers, sizeof store->numbers, sizeof(uint64_t), NULL},
      .max_aad_length = sizeof(uint64_t),
      .ivs = store->ivs[0],
      .iv_length = kIvSize,
      .tags = store->tags[0],
      .tag_length = kTagSize,
      .key_indices = store->key_indices,
      .statuses = store->statuses,
      .workspace = workspace,
      .workspace_size = workspace_size,
  };
  void* stream = NULL; /* CUDA's default stream, which the allocator's copies wait for */
  require(calls->encrypt(keys, &batch, stream), "cannot queue the encryption");

  /* Page 7 comes back with another page's number. */
  require(memory->copy(memory, &store->numbers[7], &original.numbers[8], sizeof(uint64_t)),
          "cannot copy to the device");
  require(calls->decrypt(keys, &batch, stream), "cannot queue the decryption");
  require(memory->copy(memory, &opened, store, sizeof(Store)), "cannot copy from the device");

  for (int page = 0; page < kPages; ++page) {
    if (opened.statuses[page] == GPUCRYPT_MESSAGE_OK) {
      require(memcmp(opened.pages[page], original.pages[page], kPageSize) == 0, "a page differs");
    } else {
      require(opened.statuses[page] == GPUCRYPT_MESSAGE_BAD_TAG, "a page was not run");
      printf("page %d of %d failed authentication and was zeroed\n", page, kPages);
    }
  }

  memory->release(memory, store);
  memory->release(memory, workspace);
  calls->free_keys(keys);
  OSSL_PROVIDER_unload(provider);
  OSSL_PROVIDER_unload(stock);
  return EXIT_SUCCESS;
}
