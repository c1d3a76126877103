#include "provider/engine/threads.h"

#include <pthread.h>

namespace gpucrypt {

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

CancellationDeferred::CancellationDeferred() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_);
}

CancellationDeferred::~CancellationDeferred() { pthread_setcancelstate(previous_, nullptr); }

}  // namespace gpucrypt
