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

constexpr kp_port_address kSeconds{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, kSecondsAddress},
                                   {2, 0, 0, 0, 0, 2}};

// It has holes, and the switch passes only RoCE v2.
constexpr std::optional<kp_gid_entry> kGids[kGidTableLength] = {
    {{kLinkLocal, KP_GID_ROCE_V1}}, {{kLinkLocal, KP_GID_ROCE_V2}}, {},
    {{kIpv4, KP_GID_ROCE_V1}},      {{kIpv4, KP_GID_ROCE_V2}},      {},
    {{kIpv6, KP_GID_ROCE_V2}},      {{kSeconds, KP_GID_ROCE_V2}}};
constexpr u8 kIpv4Index = 4, kSecondsIndex = 7;

}  // namespace

kp_ah_attr krping::fake::usualPath() { return {kIpv4, kIpv4Index, 64}; }

bool krping::fake::leadsToThePort(const kp_ah_attr& path) {
  if (path.sgid_index >= kGidTableLength || !kGids[path.sgid_index] || path.hop_limit == 0) return false;
  const kp_gid_entry& source = *kGids[path.sgid_index];
  const auto is = [&](const kp_port_address& port) {
    return std::ranges::equal(port.gid, path.destination.gid) &&
           std::ranges::equal(port.mac, path.destination.mac);
  };
  return source.type == KP_GID_ROCE_V2 &&
         (is(source.address) || (fabric.second && (is(kIpv4) || is(kSeconds))));
}

std::vector<u8> krping::fake::routingHeader(const kp_ah_attr& path) {
  const std::span source = kGids[path.sgid_index]->address.gid;
  const std::span destination = path.destination.gid;
  std::vector<u8> header;
  const bool ipv4 = source[0] == 0;
  if (ipv4) {
    header.assign(20, 0x5a);
    header.insert(header.end(), {0x45, path.traffic_class, 0, 0, 0, 0, 0, 0, path.hop_limit, 17, 0, 0});
  } else {
    header = {static_cast<u8>(0x60 | path.traffic_class >> 4),
              static_cast<u8>(path.traffic_class << 4),
              0,
              0,
              0,
              0,
              17,
              path.hop_limit};
  }
  for (const auto address : {source, destination}) append(address.last(ipv4 ? 4 : 16), header);
  return header;
}

bool krping::fake::isMember(const kp_qp& qp, const kp_port_address& group) {
  return std::ranges::any_of(
      qp.groups, [&](const kp_port_address& own) { return std::ranges::equal(own.gid, group.gid); });
}

int kp_device_query_gid(kp_device* device, uint32_t index, kp_gid_entry* entry) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (index >= kGidTableLength) return -EINVAL;
  if (!kGids[index] || (index == kSecondsIndex) != device->second) return -ENODATA;
  *entry = *kGids[index];
  std::ranges::copy("eth0", entry->netdev);
  entry->netdev_mtu = 4200;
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

int kp_ah_create_reply(kp_device* device, const kp_arrival*, const void* grh, kp_ah** ah) {
  const ConstBytes header(static_cast<const u8*>(grh), KP_GRH_BYTES);
  if (fabric.second) {
    const kp_ah_attr back{device->second ? kIpv4 : kSeconds, device->second ? kSecondsIndex : kIpv4Index,
                          255};
    return kp_ah_create(device, &back, ah);
  }
  for (u8 index = 0; index < kGidTableLength; ++index) {
    if (!kGids[index] || kGids[index]->type != KP_GID_ROCE_V2) continue;
    const kp_ah_attr path{kGids[index]->address, index, 255};
    if (std::ranges::equal(std::span(path.destination.gid).last(4), header.last(4)) &&
        routingHeader(path)[8] == header[8])
      return kp_ah_create(device, &path, ah);
  }
  return -EINVAL;
}

int kp_ah_try_atomically(kp_device*, const kp_ah_attr*) { return 0; }

int kp_ah_query(kp_ah* ah, kp_ah_attr* attr) {
  const Call call(Call::kMaySleep);
  *attr = ah->path;
  return 0;
}

int kp_ah_modify(kp_device*, kp_ah* ah, const kp_ah_attr* attr) {
  const Call call(Call::kMaySleep);
  ah->path = *attr;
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
