// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/mw.hpp"

namespace krping {

Status checkMwSupport(const Device& device, u8 type) {
  if (!backendHas(KP_FEATURE_MW))
    return unsupported("only user space can bind a memory window: use krping --user");
  if (!device.can(type == 1 ? KP_CAP_MW_TYPE_1 : KP_CAP_MW_TYPE_2))
    return unsupported("{} has no memory windows of type {} (MEM_WINDOW)", device.name(), type);
  if (type == 1 ? device.quirks().lacksType1Mws : device.quirks().lacksType2Mws)
    return unsupported("it needs a window, which does not work on {} (windows.type{}.allocate)",
                       device.name(), type);
  return {};
}

Status Mw::allocate(const Device& device, u8 type) {
  TRY(checkMwSupport(device, type));
  type_ = type;
  return checkCall(create(mw_, kp_mw_allocate, device.get(), type, &rkey_), "alloc_mw");
}

WorkRequest Mw::bindingOf(u64 address, u32 length, u32 access) {
  rkey_ = withNextTag(rkey_);
  WorkRequest request(KP_OP_BIND_MW, {}, {address, rkey_});
  request.sge.length = length;
  request.access = access;
  request.mr = mr_;
  request.mw = mw_.get();
  return request;
}

WorkRequest Mw::binding(const Mr& mr, u32 offset, u32 length, u32 access) {
  mr_ = mr.get();
  const WorkRequest request = bindingOf(mr.advert().addr + offset, length, access);
  advert_ = {request.remote_addr, rkey_, length};
  return request;
}

// Nothing can invalidate an MW of type 1: it is bound to no bytes instead.
WorkRequest Mw::revocation() {
  return type_ == 1 ? bindingOf(advert_.addr, 0, 0) : WorkRequest::invalidate(rkey_);
}

}  // namespace krping
