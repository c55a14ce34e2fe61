// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/driver.hpp"

namespace krping {
namespace {

struct Driver {
  const char* name;
  const char* module;
};

constexpr Driver kDrivers[] = {
    {"unknown", ""},
    {"mlx5", "mlx5_ib"},
    {"mlx4", "mlx4_ib"},
    {"cxgb3", "iw_cxgb3"},
    {"cxgb4", "iw_cxgb4"},
    {"mthca", "ib_mthca"},
    {"bnxt_re", "bnxt_re"},
    {"ocrdma", "ocrdma"},
    {"nes", "iw_nes"},
    {"irdma", "irdma"},
    {"vmw_pvrdma", "vmw_pvrdma"},
    {"qedr", "qedr"},
    {"hns", "hns_roce_hw_v2"},
    {"usnic", "usnic_verbs"},
    {"rxe", "rdma_rxe"},
    {"hfi1", "hfi1"},
    {"qib", "ib_qib"},
    {"efa", "efa"},
    {"siw", "siw"},
    {"erdma", "erdma"},
    {"mana", "mana_ib"},
};

}  // namespace

void DriverName::assign(u32 id) {
  clear();
  if (id < std::size(kDrivers))
    append(kDrivers[id].name);
  else
    print("id{}", id);
}

const char* driverModule(u32 id) { return id < std::size(kDrivers) ? kDrivers[id].module : ""; }

}  // namespace krping
