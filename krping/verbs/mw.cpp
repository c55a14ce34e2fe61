// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/mw.hpp"

namespace krping {

Status checkWindowSupport(const Device& device, u8 type) {
  if (!portHas(KP_FEATURE_WINDOWS))
    return unsupported("only user space can bind a memory window: use krping --user");
  if (!device.can(type == 1 ? KP_CAP_WINDOW_TYPE_1 : KP_CAP_WINDOW_TYPE_2))
    return unsupported("{} has no memory windows of type {} (MEM_WINDOW)", device.name(), type);
  if (type == 1 ? device.quirks().lacksType1Windows : device.quirks().lacksType2Windows)
    return unsupported("it needs a window, which does not work on {} (windows.type{}.allocate)",
                       device.name(), type);
  return {};
}

Status Window::allocate(const Device& device, u8 type) {
  TRY(checkWindowSupport(device, type));
  type_ = type;
  return checkCall(create(mw_, kp_mw_allocate, device.get(), type, &rkey_), "alloc_mw");
}

WorkRequest Window::bindingOf(u64 address, u32 length, u32 access) {
  rkey_ = withNextTag(rkey_);
  WorkRequest request(KP_OP_BIND_WINDOW, {}, {address, rkey_});
  request.sge.length = length;
  request.access = access;
  request.mr = region_;
  request.mw = mw_.get();
  return request;
}

WorkRequest Window::binding(const Region& region, u32 offset, u32 length, u32 access) {
  region_ = region.get();
  const WorkRequest request = bindingOf(region.advert().addr + offset, length, access);
  advert_ = {request.remote_addr, rkey_, length};
  return request;
}

// Nothing can invalidate a window of type 1: it is bound to no bytes instead.
WorkRequest Window::revocation() {
  return type_ == 1 ? bindingOf(advert_.addr, 0, 0) : WorkRequest::invalidate(rkey_);
}

}  // namespace krping
