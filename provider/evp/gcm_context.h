// GCM. The stock context does everything but large updates: parameters, IVs, TLS records and tags.
// At a large update the message goes on a detour through the engine, and comes back for its tag.
#pragma once

#include <openssl/core_names.h>

#include <memory>

#include "provider/evp/context.h"

namespace gpucrypt {

class GcmContext : public Context {
 public:
  explicit GcmContext(const OfferedCipher& offered) : Context(offered) {}
  GcmContext(const GcmContext& other);
  GcmContext& operator=(const GcmContext&) = delete;
  ~GcmContext() = default;

  bool init(bool encrypt, Bytes key, Bytes iv);
  bool final(Output out);
  bool get_params(OSSL_PARAM* params) const { return get_shared_params(params); }
  bool set_params(const OSSL_PARAM* params);

  bool update(Output out, Bytes in) { return feed(stock_.cipher().update, out, in); }
  bool one_shot(Output out, Bytes in);

  // For context_functions.h.
  void review_shortcuts() { shortcut_below_ = is_carefree() && !detour_ ? shortest_routed_ : 0; }
  bool can_shortcut_update(Output out, Bytes in) const { return is_small_and_sound(out, in); }
  int shortcut_update(Output out, Bytes in) {
    const int result = stock_.cipher().update(stock_.handle(), out.data, out.written, out.room,
                                              in.data(), in.size());
    if (result != 0) [[likely]] {
      lengths_.data += in.size();
      counter_.add_at_hand(Counter::small, in.size());
    }
    return result;
  }
  bool can_shortcut_get(const OSSL_PARAM* params) const {
    return shortcut_below_ != 0 && is_one_stock_param(params);
  }
  bool can_shortcut_set(const OSSL_PARAM* params) const {
    return can_shortcut_get(params) &&
           (params->key[0] != OSSL_CIPHER_PARAM_AEAD_IVLEN[0] || !has_begun()) &&
           (is_tls_ || !may_be_for_tls(*params));
  }
  bool can_shortcut_final(Output /*out*/) const { return shortcut_below_ != 0; }
  int shortcut_final(Output out) const {
    return stock_.cipher().final(stock_.handle(), out.data, out.written, out.room);
  }
  bool can_shortcut_restart(bool encrypt, bool has_iv) const {
    return has_iv && shortcut_below_ != 0 && encrypt == operation().encrypt;
  }
  void note_new_iv(Bytes /*iv*/) {
    lengths_ = {};
    is_tracked_ = true;
  }

 private:
  struct Detour {
    std::array<uint8_t, cpu::kGcmMaxIvBytes> iv;
    size_t iv_size;
    Wiped<Block> first_counter;
    Wiped<gf128::Element> hash;  // of all but the `since_resumed` latest bytes
    // Takes the small updates, from wherever the last large one ended.
    std::optional<cpu::StockContext> sequel;
    uint64_t since_resumed;
  };

  static constexpr const char* kOnlyTagIsLeft = "this message has been through a final call";

  static bool may_be_for_tls(const OSSL_PARAM& param) {
    return param.key[0] == 't' && param.key[1] == 'l';
  }

  bool has_begun() const { return lengths_.aad != 0 || lengths_.data != 0 || detour_; }

  bool feed(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in);
  bool feed_stock(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in, Counter reason);
  bool feed_large(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in);
  void feed_small(uint8_t* out, const uint8_t* in, size_t size, Counter reason);
  void lose_track(const char* reason);
  bool can_leave_stock() const;
  void leave_stock();
  void collect_sequel();
  template <class Finish>
  bool end_message(Finish finish);
  void return_to_stock();
  Block counter_at(uint64_t offset) const;

  cpu::GcmLengths lengths_;
  // Stock's IV parameter is the one in use, and we have seen all that it was fed since.
  bool is_tracked_ = true;
  bool is_tls_ = false;
  std::unique_ptr<Detour> detour_;
};

}  // namespace gpucrypt
