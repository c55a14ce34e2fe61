// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Buffers, MRs and MWs.
#include <sys/mman.h>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/memlock.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_ACCESS_LOCAL_WRITE} == IBV_ACCESS_LOCAL_WRITE &&
              int{KP_ACCESS_REMOTE_WRITE} == IBV_ACCESS_REMOTE_WRITE &&
              int{KP_ACCESS_REMOTE_READ} == IBV_ACCESS_REMOTE_READ &&
              int{KP_ACCESS_REMOTE_ATOMIC} == IBV_ACCESS_REMOTE_ATOMIC &&
              int{KP_ACCESS_MW_BIND} == IBV_ACCESS_MW_BIND);

struct kp_buffer {
  char* data;
  size_t size;
};

int kp_buffer_create(kp_device*, size_t pages, kp_buffer_kind, kp_buffer** buffer) {
  const size_t size = pages * kp_page_size();
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (data == MAP_FAILED) return lastError();
  *buffer = new kp_buffer{static_cast<char*>(data), size};
  return 0;
}

int kp_buffer_create_large(kp_device*, size_t, size_t, kp_buffer**) { return -EOPNOTSUPP; }

void kp_buffer_destroy(kp_buffer* buffer) {
  munmap(buffer->data, buffer->size);
  delete buffer;
}

void* kp_buffer_data(const kp_buffer* buffer) { return buffer->data; }

uint64_t kp_buffer_dma_address(const kp_buffer* buffer, size_t offset) {
  return reinterpret_cast<uintptr_t>(buffer->data + offset);
}

// Verbs in user space exist only where DMA is coherent, so ordering is all that is left to do.
void kp_buffer_sync_for_cpu(kp_buffer*, size_t, size_t) {
  std::atomic_thread_fence(std::memory_order_acquire);
}
void kp_buffer_sync_for_device(kp_buffer*, size_t, size_t) {
  std::atomic_thread_fence(std::memory_order_release);
}

int kp_mr_allocate(kp_device*, uint32_t, kp_keys*, kp_mr**) { return -EOPNOTSUPP; }
int kp_mr_map(kp_mr*, const kp_extent*, uint64_t*) { return -EOPNOTSUPP; }
int kp_mr_allocate_for_gaps(kp_device*, uint32_t, kp_keys*, kp_mr**) { return -EOPNOTSUPP; }
int kp_mr_map_list(kp_mr*, const kp_sg_list*, kp_mapping*) { return -EOPNOTSUPP; }
void kp_mr_unmap_list(kp_mr*) {}
void kp_mr_set_iova(kp_mr*, uint64_t) {}
void kp_mr_set_tag(kp_mr*, uint8_t) {}

int kp_mr_register(kp_device* device, const kp_extent* extent, uint32_t access, kp_keys* keys, kp_mr** mr) {
  char* const start = extent->buffer->data + extent->offset;
  const auto create = [&] {
    return ibv_reg_mr_iova2(device->pd.get(), start, extent->length, extent->iova, access);
  };
  kp_mr created;
  if (const int result = createWith(created.mr, create)) {
    if (result == -ENOMEM || result == -EPERM) noteRefusedRegistration(*device, start, extent->length);
    return result;
  }
  *keys = {created.mr->lkey, created.mr->rkey};
  *mr = new kp_mr(std::move(created));
  return 0;
}

void kp_mr_destroy(kp_mr* mr) { delete mr; }

int kp_mw_allocate(kp_device* device, uint8_t type, uint32_t* rkey, kp_mw** mw) {
  const auto create = [&] {
    return ibv_alloc_mw(device->pd.get(), type == 1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
  };
  kp_mw created;
  if (const int result = createWith(created.mw, create)) return result;
  *rkey = created.mw->rkey;
  *mw = new kp_mw(std::move(created));
  return 0;
}

void kp_mw_destroy(kp_mw* mw) { delete mw; }
