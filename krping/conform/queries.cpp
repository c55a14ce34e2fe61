// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a driver says of its device and port is valid, and agrees with itself and with the netdev.

#include <bit>

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMostEntries = 1024;  // of a table, that are read

struct Least {
  const char* name;
  std::int64_t least;
  std::int64_t found;
};

Status expectEach(std::initializer_list<Least> bounds) {
  for (const Least& bound : bounds)
    if (bound.found < bound.least)
      return fail(Symptom::other, "expected {} to be at least {}, found {}", bound.name, bound.least,
                  bound.found);
  return {};
}

// A limit that has overflowed into its sign reads as a huge one.
std::int64_t asInt(u32 limit) { return static_cast<int>(limit); }

// This very case has two PDs, and two QPs with a CQ each.
Status deviceHasWhatWorks(Fixture& test) {
  const kp_device_attr attr = TRY(test.queryDevice());
  const kp_device_info& info = test.device().info();
  const QpAttr used = test.usualAttr();
  test.doing().append("query_device");
  TRY(expectEach({{"max_pd", 2, attr.max_pd},
                  {"max_cq", 2, attr.max_cq},
                  {"max_qp", 2, attr.max_qp},
                  {"max_qp_wr", used.sendDepth, asInt(info.max_qp_wr)},
                  {"max_cqe", Qp::cqEntries(used), asInt(info.max_cqe)},
                  {"max_send_sge", 1, asInt(info.max_send_sge)},
                  {"max_recv_sge", 1, asInt(info.max_recv_sge)},
                  {"num_comp_vectors", 1, asInt(info.completion_vectors)}}));
  if (!test.device().offers(KP_OP_READ)) return {};
  return expectEach(
      {{"max_mr", 4, attr.max_mr},
       {"max_mr_size", page(), static_cast<std::int64_t>(std::min<u64>(attr.max_mr_size, page()))},
       {"max_qp_rd_atom", 1, asInt(info.max_responder_resources)},
       {"max_qp_init_rd_atom", 1, asInt(info.max_initiator_depth)}});
}

Status deviceAgreesWithItself(Fixture& test) {
  const kp_device_attr attr = TRY(test.queryDevice());
  const kp_device_info& info = test.device().info();
  test.doing().append("query_device");
  if (attr.node_guid == 0) return fail(Symptom::other, "expected a node_guid, found 0");
  if ((attr.device_cap_flags & KP_DEVICE_SYS_IMAGE_GUID) != 0 && attr.sys_image_guid == 0)
    return fail(Symptom::other, "expected the sys_image_guid that its flag promises, found 0");
  if (test.device().hasMrs() && (attr.page_size_cap & (2 * u64{page()} - 1)) == 0)
    return fail(Symptom::other, "expected page_size_cap to have a size of {} or less, found {x}", page(),
                attr.page_size_cap);
  if (info.max_srq_wr != 0)
    TRY(expectEach({{"max_srq_wr", 1, asInt(info.max_srq_wr)}, {"max_srq_sge", 1, attr.max_srq_sge}}));
  if (info.max_multicast_groups != 0)
    TRY(expectEach({{"max_mcast_qp_attach", 1, attr.max_mcast_qp_attach},
                    {"max_total_mcast_qp_attach", 0, attr.max_total_mcast_qp_attach}}));
  if (!std::ranges::all_of(std::string_view(attr.firmware),
                           [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return fail(Symptom::other, "expected the firmware's version to be text, found other bytes");
  return expectEach({{"max_res_rd_atom", 0, attr.max_res_rd_atom},
                     {"max_ah", 0, attr.max_ah},
                     {"max_srq", 0, attr.max_srq},
                     {"max_sge_rd", 0, asInt(info.max_read_sge)}});
}

Status portIsUp(Fixture& test) {
  const kp_port_attr port = TRY(test.queryPort());
  test.doing().append("query_port, of a port that carries a connection");
  TRY(expectValue("state", KP_PORT_ACTIVE, port.state));
  TRY(expectValue("phys_state", KP_PORT_LINK_UP, port.phys_state));
  if (!port.ethernet) TRY(expectAtLeast("lid", 1, port.lid));
  TRY(expectEach({{"active_mtu", 256, port.active_mtu}, {"gid_tbl_len", 1, port.gid_tbl_len}}));
  if (!test.device().iwarp()) TRY(expectAtLeast("max_mtu", port.active_mtu, port.max_mtu));
  return expectAtLeast("max_msg_sz", 64 * kKiB, port.max_msg_sz);
}

Status rateIsOneOfTheCodes(Fixture& test) {
  const kp_port_attr port = TRY(test.queryPort());
  const auto isCode = [](u32 code) { return code != 0 && code == std::bit_floor(code); };
  if (isCode(port.active_speed) && isCode(port.active_width) && port.active_width <= 16) return {};
  return fail(Symptom::other, "expected query_port to give a speed and a width, found the codes {} and {}",
              port.active_speed, port.active_width);
}

// The first GID is the port's own netdev's, and not a VLAN's.
Status mtuFitsTheNetdev(Fixture& test) {
  constexpr u32 kLeastHeaders = 20 + 8 + 12 + 16 + 4;  // IPv4, UDP, BTH, RETH, ICRC
  const kp_port_attr port = TRY(test.queryPort());
  kp_gid_entry entry{};
  if (kp_device_query_gid(test.device().get(), 0, &entry) != 0 || entry.netdev_mtu == 0)
    return unsupported("the port has no netdev");
  const bool fits = port.active_mtu + kLeastHeaders <= entry.netdev_mtu;
  const bool largest =
      port.active_mtu == port.max_mtu || 2 * port.active_mtu + 2 * kRoceHeaders > entry.netdev_mtu;
  if (fits && largest) return {};
  return fail(Symptom::other,
              "expected active_mtu to be the largest that fits a netdev's MTU of {}, found {}",
              entry.netdev_mtu, port.active_mtu);
}

Status gidsAreValid(Fixture& test) {
  const kp_port_attr port = TRY(test.queryPort());
  const auto length = static_cast<u32>(port.gid_tbl_len);
  u32 valid = 0;
  kp_gid_entry entry{};
  for (u32 index = 0; index < std::min(length, kMostEntries); ++index) {
    test.doing().print("GID {} of {}", index, length);
    const int result = kp_device_query_gid(test.device().get(), index, &entry);
    if (result == -ENODATA || result == -ENODEV) continue;
    TRY(checkCall(result, "query_gid"));
    ++valid;
    if (test.device().iwarp()) continue;
    if (entry.address.gid[0] == 0xff || (entry.type == KP_GID_IB) == port.ethernet)
      return fail(Symptom::other, "expected a unicast GID of the port's link layer, found another");
  }
  TRY(expectAtLeast("the number of GIDs", 1, valid));
  const int beyond = kp_device_query_gid(test.device().get(), length, &entry);
  return expectDenied(checkCall(beyond, "query_gid"), "a GID beyond gid_tbl_len");
}

// RoCE has nobody to hand out partitions, so it has the default one.
Status pkeysAreValid(Fixture& test) {
  constexpr u16 kPartition = 0x7fff;
  const kp_port_attr port = TRY(test.queryPort());
  test.doing().append("the P_Key table");
  TRY(expectEach(
      {{"pkey_tbl_len", 1, port.pkey_tbl_len}, {"max_pkeys", 1, TRY(test.queryDevice()).max_pkeys}}));
  u16 pkey = 0;
  for (u16 index = std::min<u16>(port.pkey_tbl_len, kMostEntries); index-- != 0;)
    TRY(checkCall(kp_port_query_pkey(test.device().get(), index, &pkey), "query_pkey"));
  TRY(port.ethernet ? expectValue("the first", 0xffff, pkey)
                    : expectAtLeast("the first one's partition", 1, pkey & kPartition));
  const int beyond = kp_port_query_pkey(test.device().get(), port.pkey_tbl_len, &pkey);
  return beyond != 0 ? Status()
                     : expectValue("the partition of one beyond pkey_tbl_len", 0, pkey & kPartition);
}

Status portChangesNothingUnasked(Fixture& test) {
  const kp_port_attr before = TRY(test.queryPort());
  test.doing().append("modify_port, with nothing to change");
  TRY(checkOptional(kp_port_modify_nothing(test.device().get()), "modify_port"));
  const kp_port_attr after = TRY(test.queryPort());
  TRY(expectValue("state", before.state, after.state));
  return expectValue("port_cap_flags", before.port_cap_flags, after.port_cap_flags);
}

Status deviceKeepsItsDescription(Fixture& test) {
  test.doing().append("modify_device, with the node's description as it is");
  return checkOptional(kp_device_modify_nothing(test.device().get()), "modify_device");
}

constexpr Case kQueryCases[] = {
    {"limits", deviceHasWhatWorks},
    {"device", deviceAgreesWithItself},
    {"port", portIsUp},
    {"rate", rateIsOneOfTheCodes},
    {"mtu", mtuFitsTheNetdev, 0, kInfiniBand},
    {"gids", gidsAreValid},
    {"pkeys", pkeysAreValid, 0, kInfiniBand},
    {"modify_port", portChangesNothingUnasked, 0, kKernelVerbs},
    {"modify_device", deviceKeepsItsDescription, 0, kKernelVerbs},
};

}  // namespace

constinit const Family kQueries{"queries", kQueryCases};

}  // namespace krping::conform
