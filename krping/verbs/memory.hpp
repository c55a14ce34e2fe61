// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A buffer and the keys that reach it. The memory modes end here: workloads ask for local() and advert().
//
// An MR with remote rights has a made-up address, so that its advert gives no kernel one away. Such memory
// is for the peer alone: only on iWARP does local() work there too.
#pragma once

#include "krping/verbs/mr.hpp"

namespace krping {

struct MemoryPolicy {
  bool globalRkey = false;  // opens all of the host's memory to the peer
  bool localDmaLkey = false;
};

class Memory : public Buffer {
 public:
  enum class Keying : u8 {
    lasting,            // as the policy says; an MR is registered once, when its connection is up
    managed,            // a mapped MR that its owner registers and invalidates
    managedContiguous,  // and byDmaKey() reaches it while the MR is invalid
    unmapped,           // no key at all: it is for rdma_rw
    postable,           // usable at once, even before the connection is up; small and local
  };

  Status allocate(const Device& device, MemoryPolicy policy, size_t length, u32 access, Keying keying);

  Payload local(size_t offset, size_t length) const;
  Payload local() const { return local(0, length()); }
  Payload byDmaKey(size_t offset, size_t length) const {
    return {{dmaAddress(offset), static_cast<u32>(length), dmaKeys_.lkey}};
  }
  RemoteBuffer advert() const;
  Mr& mr() { return mr_; }
  // As MR::map().
  Status map(size_t offset, size_t length);

  // For a callback that registers the whole of a managed buffer again and again. It cannot map, so MRs
  // take turns, and a thread maps them all once each has served.
  Status addSpareMrs(const Device& device, u32 count);
  bool needsMapping() const { return mappedMrs_ == 0; }
  Status mapMrs();
  // Makes the next one MR(). The last must be invalid by the time that this one is registered.
  void turnToMappedMr();

  // The request that a lasting MR still needs, once.
  bool takeRegistration(WorkRequest& request);

  Memory* next = nullptr;

 private:
  Status allocateInLargePages(const Device& device, size_t length, size_t pageSize);

  Mr mr_;
  Array<Mr> spares_;
  size_t mappedMrs_ = 1;
  kp_keys dmaKeys_{};
  u32 access_ = 0;
  bool awaitsRegistration_ = false;
};

// A receive buffer, as it is posted and as it comes back.
struct Receive : Cqe {
  void aim(const Memory& target, size_t at, size_t length) {
    name = "RECV";
    isReceive = true;
    memory = &target;
    offset = at;
    sge = target.local(at, length).sge;
  }

  const Memory* memory = nullptr;
  size_t offset = 0;
  kp_sge sge{};
};

}  // namespace krping
