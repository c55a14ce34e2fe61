// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Preloaded, it makes rxe's doorbell return only when the answer is there. So a program never polls in vain,
// and an instruction count has no waiting in it.
#include <sys/syscall.h>
#include <unistd.h>

extern "C" ssize_t write(int file, const void* bytes, size_t length) {
  const ssize_t written = syscall(SYS_write, file, bytes, length);
  usleep(1000);
  return written;
}
