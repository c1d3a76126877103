// ECB, CBC and CTR. The stock context holds the running IV and sees only whole blocks, or CTR's
// stream of bytes. The partial block, the padding and the original IV are ours.
#pragma once

#include "provider/context.h"

namespace gpucrypt {

class BlockContext : public Context {
 public:
  explicit BlockContext(const OfferedCipher& offered);

  bool init(bool encrypt, Bytes key, Bytes iv);
  bool final(Output out);
  bool one_shot(Output out, Bytes in);
  bool get_params(OSSL_PARAM* params) const;
  bool set_params(const OSSL_PARAM* params);

  bool update(Output out, Bytes in) {
    if (!is_plain_update(out, in)) [[unlikely]] {
      return update_in_general(out, in);
    }
    check_usable(out.data, in);
    crypt(out.data, in.data(), in.size());
    *out.written = in.size();
    return true;
  }

 private:
  // Whole blocks in, as many out, and nothing wrong.
  bool is_plain_update(Output out, Bytes in) const {
    return buffered_ == 0 && (in.size() & (unit_ - 1)) == 0 && !holds_back_last_block() &&
           !is_tls_ && key_.is_set() && out.data != nullptr && out.room >= in.size() &&
           !in.empty() && !overlap_partly(out.data, in.data(), in.size());
  }

  bool pads() const { return padding_ && unit_ != 1 && !placement_.uses_device(); }
  // It may be the one with the padding.
  bool holds_back_last_block() const { return !operation().encrypt && pads(); }

  void crypt(uint8_t* out, const uint8_t* in, size_t size) {
    if (size < shortest_not_stock_) [[likely]] {
      crypt_in_stock(out, in, size, operation().is_serial() ? Counter::serial : Counter::small);
    } else {
      crypt_large(out, in, size);
    }
  }

  void crypt_in_stock(uint8_t* out, const uint8_t* in, size_t size, Counter reason) const {
    stock_.crypt(out, in, size);
    count_cpu_update(reason, size);
  }

  bool update_in_general(Output out, Bytes in);
  bool final_decrypt(Output out);
  void crypt_large(uint8_t* out, const uint8_t* in, size_t size);
  void crypt_blocks(uint8_t* out, const uint8_t* in, size_t size);
  Block running_iv() const;
  Block iv_after(const Block& iv, const uint8_t* in, size_t size, int device) const;
  void move_iv(const Block& iv);

  const size_t unit_;  // what EVP calls the block size: 1 in CTR
  size_t buffered_ = 0;
  Wiped<std::array<uint8_t, 16>> buffer_{};
  Block original_iv_{};
  bool has_iv_ = false;
  bool iv_moved_ = false;  // and so stock has lost the original
  bool padding_ = true;
  bool is_tls_ = false;  // records are small and have their own padding, so stock takes them whole
};

}  // namespace gpucrypt
