// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The GID table, and AHs.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

constexpr kp_port_address kLinkLocal{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1},
                                     {2, 0, 0, 0, 0, 1}};
constexpr kp_port_address kIpv4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1}, {2, 0, 0, 0, 0, 1}};
constexpr kp_port_address kIpv6{{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1},
                                {2, 0, 0, 0, 0, 1}};

// It has holes, and the switch passes only RoCE v2.
constexpr std::optional<kp_gid_entry> kGids[kGidTableLength] = {
    {{kLinkLocal, KP_GID_ROCE_V1}}, {{kLinkLocal, KP_GID_ROCE_V2}}, {},
    {{kIpv4, KP_GID_ROCE_V1}},      {{kIpv4, KP_GID_ROCE_V2}},      {},
    {{kIpv6, KP_GID_ROCE_V2}}};

}  // namespace

bool krping::fake::leadsToThePort(const kp_ah_attr& path) {
  if (path.sgid_index >= kGidTableLength || !kGids[path.sgid_index] || path.hop_limit == 0) return false;
  const kp_gid_entry& source = *kGids[path.sgid_index];
  return source.type == KP_GID_ROCE_V2 && std::ranges::equal(source.address.gid, path.destination.gid) &&
         std::ranges::equal(source.address.mac, path.destination.mac);
}

int kp_device_query_gid(kp_device*, uint8_t index, kp_gid_entry* entry) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (index >= kGidTableLength) return -EINVAL;
  if (!kGids[index]) return -ENODATA;
  *entry = *kGids[index];
  return 0;
}

int kp_ah_create(kp_device* device, const kp_ah_attr* attr, kp_ah** ah) {
  const Call call(Call::kMaySleep);
  call.require(!fabric.iwarp(), "iWARP has none");
  if (call.fails()) return call.error(ENOMEM);
  *ah = new kp_ah{device, *attr};
  ++device->dependants;
  return 0;
}

void kp_ah_destroy(kp_ah* ah) {
  const Call call(Call::kMaySleep);
  for (const auto& [number, qp] : kp_qp::all)
    for (const Request& request : qp->requests)
      call.require(qp->attr.type != KP_QP_UD || request.wr.ud.ah != ah, "a request still names it");
  --ah->device->dependants;
  delete ah;
}
