// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/ah.hpp"

#include <algorithm>
#include <optional>

namespace krping {
namespace {

constexpr u8 kHopLimit = 64;
constexpr u32 kIndexes = 256;  // that a path can name

// RoCE has an IPv4 address as ::ffff:a.b.c.d.
std::array<u8, 16> gidOf(const kp_address& address) {
  std::array<u8, 16> gid{};
  const bool v4 = address.family == KP_FAMILY_IPV4;
  if (v4) gid[10] = gid[11] = 0xff;
  std::copy_n(address.bytes, v4 ? 4 : 16, gid.begin() + (v4 ? 12 : 0));
  return gid;
}

}  // namespace

kp_ah_attr LocalGid::pathTo(const kp_port_address& peer) const { return {peer, index, kHopLimit}; }

Result<LocalGid> findGid(const Device& device, const kp_address& local) {
  std::optional<LocalGid> older;
  for (u32 index = 0; index < std::min(device.info().gids, kIndexes); ++index) {
    kp_gid_entry entry{};
    const int result = kp_device_query_gid(device.get(), index, &entry);
    if (result == -ENODATA) continue;
    TRY(checkCall(result, "query_gid"));
    const LocalGid gid{entry.address, static_cast<u8>(index), entry.type};
    if (entry.type == KP_GID_IB) return gid;
    if (!std::ranges::equal(entry.address.gid, gidOf(local))) continue;
    if (entry.type == KP_GID_ROCE_V2) return gid;
    older = gid;
  }
  if (older) return *older;
  return unsupported("none of {}'s first {} GIDs is addr's", device.name(), kIndexes);
}

}  // namespace krping
