// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Memory windows, as mlx5 is reported to have them: a binding is not checked against its region, and no
// atomic gets through one.
#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

struct Window : ibv_mw {
  ibv_mw_bind_info binding{};
  uint32_t key = 0;
  const Qp* binder = nullptr;
  Counted counted{"mw"};
};

auto& windows = *new std::map<uint32_t, Window*>;  // by the key without its low byte

Window* boundUnder(uint32_t key) {
  const auto found = windows.find(key >> 8);
  return found != windows.end() && found->second->key == key && found->second->binding.length != 0
             ? found->second
             : nullptr;
}

ibv_mw* allocate(ibv_pd* pd, ibv_mw_type type) {
  const Locked locked;
  if (!adapter.allocatesWindows) return errno = EOPNOTSUPP, nullptr;
  const uint32_t index = freshNumber();
  return windows[index] = new Window{{.context = pd->context, .pd = pd, .rkey = index << 8, .type = type}};
}

int deallocate(ibv_mw* window) {
  const Locked locked;
  windows.erase(window->rkey >> 8);
  delete static_cast<Window*>(window);
  return 0;
}

int bindType1(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* wanted) {
  ibv_send_wr request{.wr_id = wanted->wr_id,
                      .opcode = IBV_WR_BIND_MW,
                      .send_flags = wanted->send_flags,
                      .bind_mw = {window, ibv_inc_rkey(window->rkey), wanted->bind_info}};
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(qp, &request, &refused);
  if (error == 0) window->rkey = request.bind_mw.rkey;
  return error;
}

}  // namespace

void krping::mlx5::installWindowCalls(ibv_context& context) {
  context.ops.alloc_mw = allocate;
  context.ops.dealloc_mw = deallocate;
  context.ops.bind_mw = bindType1;
}

char* krping::mlx5::reachWindow(const Qp& qp, uint32_t key, uint64_t address, uint64_t length,
                                unsigned access) {
  const Window* window = boundUnder(key);
  if (window == nullptr || access == IBV_ACCESS_REMOTE_ATOMIC) return nullptr;
  const ibv_mw_bind_info& binding = window->binding;
  const bool ours = window->type == IBV_MW_TYPE_1 ? window->pd == qp.qp_base.pd : window->binder == &qp;
  const bool inside = address >= binding.addr && address + length <= binding.addr + binding.length;
  return ours && inside && (binding.mw_access_flags & access) != 0 ? reinterpret_cast<char*>(address)
                                                                   : nullptr;
}

bool krping::mlx5::bindWindow(const Qp& qp, const ibv_send_wr& request) {
  auto& window = *static_cast<Window*>(request.bind_mw.mw);
  if (window.type == IBV_MW_TYPE_2 && window.binding.length != 0) return false;
  window.binding = request.bind_mw.bind_info;
  window.key = request.bind_mw.rkey;
  window.binder = &qp;
  return true;
}

bool krping::mlx5::invalidateWindow(uint32_t key) {
  Window* window = boundUnder(key);
  if (window != nullptr) window->binding = {};
  return window != nullptr;
}
