// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Preloaded, it keeps waiting out of an instruction count. rxe's doorbell returns when the answer is usually
// there; and if it is not, the poll waits a while for it.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace {

decltype(ibv_context_ops::poll_cq) providersPoll;

int pollSlowly(ibv_cq* cq, int most, ibv_wc* completions) {
  for (int tries = 0; tries < 8; ++tries, usleep(200))
    if (const int found = providersPoll(cq, most, completions)) return found;
  return 0;
}

}  // namespace

extern "C" ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* context = reinterpret_cast<decltype(&ibv_open_device)>(dlsym(RTLD_NEXT, __func__))(device);
  if (context != nullptr) providersPoll = std::exchange(context->ops.poll_cq, pollSlowly);
  return context;
}

extern "C" ssize_t write(int file, const void* bytes, size_t length) {
  const ssize_t written = syscall(SYS_write, file, bytes, length);
  usleep(1000);
  return written;
}
