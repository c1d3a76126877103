// A context's functions as OpenSSL calls them.
#pragma once

#include "provider/evp/context.h"

namespace gpucrypt {

// The general case of each. They stay out of line, so that the shortcuts need no stack frame.
template <class Context>
struct GeneralFunctions {
  template <class Call>
  static int call(void* handle, Call with_context) {
    Context& context = *static_cast<Context*>(handle);
    const bool succeeded = context.loader().guard([&] { return with_context(context); });
    context.review_shortcuts();
    return succeeded ? 1 : 0;
  }

  static void* duplicate(void* handle) {
    const Context& context = *static_cast<Context*>(handle);
    return context.loader().guard([&] { return new Context(context); });
  }

  static void free(void* handle) { delete static_cast<Context*>(handle); }

  template <bool Encrypt>
  [[gnu::noinline]] static int init(void* handle, const uint8_t* key, size_t key_size,
                                    const uint8_t* iv, size_t iv_size, const OSSL_PARAM* params) {
    return call(handle, [&](Context& context) {
      return context.init(Encrypt, {key, key != nullptr ? key_size : 0},
                          {iv, iv != nullptr ? iv_size : 0}) &&
             (params == nullptr || context.set_params(params));
    });
  }

  [[gnu::noinline]] static int update(void* handle, uint8_t* out, size_t* written, size_t room,
                                      const uint8_t* in, size_t size) {
    return call(handle, [&](Context& c) { return c.update({out, room, written}, {in, size}); });
  }

  static int one_shot(void* handle, uint8_t* out, size_t* written, size_t room, const uint8_t* in,
                      size_t size) {
    return call(handle, [&](Context& c) { return c.one_shot({out, room, written}, {in, size}); });
  }

  [[gnu::noinline]] static int final(void* handle, uint8_t* out, size_t* written, size_t room) {
    return call(handle, [&](Context& context) { return context.final({out, room, written}); });
  }

  [[gnu::noinline]] static int get_params(void* handle, OSSL_PARAM* params) {
    return call(handle, [&](Context& context) { return context.get_params(params); });
  }

  [[gnu::noinline]] static int set_params(void* handle, const OSSL_PARAM* params) {
    return call(handle, [&](Context& c) { return params == nullptr || c.set_params(params); });
  }
};

// Stock takes 25 ns for a small update, and makes half a dozen calls for a GCM record. To keep up,
// a call that needs nothing of ours jumps straight to it. Each context says when that is.
template <class Context>
struct ContextFunctions : GeneralFunctions<Context> {
  using General = GeneralFunctions<Context>;

  template <bool Encrypt>
  static int init(void* handle, const uint8_t* key, size_t key_size, const uint8_t* iv,
                  size_t iv_size, const OSSL_PARAM* params) {
    Context& context = *static_cast<Context*>(handle);
    if (key == nullptr && params == nullptr && context.can_shortcut_restart(Encrypt, iv != nullptr))
        [[likely]] {
      if (!context.stock().try_init(Encrypt, {}, {iv, iv_size})) [[unlikely]] {
        return 0;
      }
      context.note_new_iv({iv, iv_size});
      return 1;
    }
    return General::template init<Encrypt>(handle, key, key_size, iv, iv_size, params);
  }

  static int update(void* handle, uint8_t* out, size_t* written, size_t room, const uint8_t* in,
                    size_t size) {
    Context& context = *static_cast<Context*>(handle);
    if (context.can_shortcut_update({out, room, written}, {in, size})) [[likely]] {
      return context.shortcut_update({out, room, written}, {in, size});
    }
    return General::update(handle, out, written, room, in, size);
  }

  static int final(void* handle, uint8_t* out, size_t* written, size_t room) {
    Context& context = *static_cast<Context*>(handle);
    if (context.can_shortcut_final({out, room, written})) [[likely]] {
      return context.shortcut_final({out, room, written});
    }
    return General::final(handle, out, written, room);
  }

  static int get_params(void* handle, OSSL_PARAM* params) {
    const Context& context = *static_cast<Context*>(handle);
    if (context.can_shortcut_get(params)) [[likely]] {
      return context.stock().cipher().get_ctx_params(context.stock().handle(), params);
    }
    return General::get_params(handle, params);
  }

  static int set_params(void* handle, const OSSL_PARAM* params) {
    const Context& context = *static_cast<Context*>(handle);
    if (context.can_shortcut_set(params)) [[likely]] {
      return context.stock().cipher().set_ctx_params(context.stock().handle(), params);
    }
    return General::set_params(handle, params);
  }
};

}  // namespace gpucrypt
