#include "tools/conform/harness/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <stdexcept>

#include "tools/conform/harness/posix.h"

namespace urxe::test {
namespace {

uint64_t SendOperations(const Device& device, ibv_qp_type type) {
  using enum Ability;
  const auto with = [](Ability ability, uint64_t flags) {
    return subject.Has(ability) ? flags : 0;
  };
  if (!subject.Has(kWrApi)) return 0;
  uint64_t operations = IBV_QP_EX_WITH_SEND | with(kImmediate, IBV_QP_EX_WITH_SEND_WITH_IMM);
  if (type == IBV_QPT_UD) return operations;
  operations |= with(
      kWrite, IBV_QP_EX_WITH_RDMA_WRITE | with(kImmediate, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM));
  if (type == IBV_QPT_UC) return operations;
  operations |=
      with(kRead, IBV_QP_EX_WITH_RDMA_READ) |
      with(kAtomics, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD);
  if (device.Has(IBV_DEVICE_MEM_WINDOW)) {
    operations |= with(kWindowType2, IBV_QP_EX_WITH_BIND_MW) |
                  with(kInvalidate, IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV);
  }
  if (device.Has(kCanAtomicWrite)) operations |= with(kAtomicWrite, IBV_QP_EX_WITH_ATOMIC_WRITE);
  if (device.Has(kCanFlushGlobal) || device.Has(kCanFlushPersistent))
    operations |= with(kFlush, IBV_QP_EX_WITH_FLUSH);
  return operations;
}

void NeedsAllOf(const Request& request) {
  Needs(request.opcode);
  if ((request.flags & IBV_SEND_INLINE) != 0) Needs(Ability::kInline);
  if ((request.flags & ~IBV_SEND_INLINE) != IBV_SEND_SIGNALED) Needs(Ability::kSendFlags);
  if (request.opcode != IBV_WR_FLUSH) return;
  if ((request.placement & IBV_FLUSH_GLOBAL) != 0) Needs(Ability::kFlushGlobal);
  if ((request.placement & IBV_FLUSH_PERSISTENT) != 0) Needs(Ability::kFlushPersistent);
}

int FullAccess(const Device& device) {
  return kRemoteAccess | (device.Has(kCanFlushGlobal) ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
         (device.Has(kCanFlushPersistent) ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
}

// A device may round each queue up to the next power of two.
int RoomForAll(const ibv_qp_cap& capacity) {
  return static_cast<int>(2 * (capacity.max_send_wr + capacity.max_recv_wr + 1));
}

Pd PdFor(const Options& options) {
  if (options.pd) return *options.pd;
  return options.srq ? options.srq->pd() : Pd();
}

Cq CqFor(const Options& options, const Device& device) {
  if (options.cq) return *options.cq;
  if (options.type == IBV_QPT_XRC_RECV) return options.srq.value().cq().value();
  return {device, RoomForAll(options.capacity)};
}

// The attributes that a QP of this type takes on its way to RTS.
int AttributesOf(ibv_qp_type type) {
  constexpr int kAny = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_SQ_PSN;
  constexpr int kConnected =
      kAny | IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  constexpr int kRequester = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  constexpr int kResponder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  switch (type) {
    case IBV_QPT_UD:
      return kAny | IBV_QP_QKEY;
    case IBV_QPT_UC:
      return kConnected;
    case IBV_QPT_XRC_SEND:
      return kConnected | IBV_QP_TIMEOUT | kRequester;
    case IBV_QPT_XRC_RECV:
      return kConnected | IBV_QP_TIMEOUT | kResponder;
    default:
      return kConnected | IBV_QP_TIMEOUT | kRequester | kResponder;
  }
}

bool NeedsWrApi(const Request& request) {
  return request.opcode == IBV_WR_FLUSH || request.opcode == IBV_WR_ATOMIC_WRITE;
}

bool HasLocalBuffer(const Request& request) {
  return !NeedsWrApi(request) && request.opcode != IBV_WR_BIND_MW &&
         request.opcode != IBV_WR_LOCAL_INV;
}

ibv_send_wr ToSendWr(ibv_qp_type type, const Request& request, std::vector<ibv_sge>& sges) {
  ibv_send_wr wr = {.wr_id = request.id,
                    .sg_list = sges.data(),
                    .num_sge = static_cast<int>(sges.size()),
                    .opcode = request.opcode,
                    .send_flags = request.flags};
  wr.imm_data = htonl(request.immediate);
  if (wr.opcode == IBV_WR_LOCAL_INV || wr.opcode == IBV_WR_SEND_WITH_INV) {
    wr.invalidate_rkey = request.remote.rkey;
  }
  if (wr.opcode == IBV_WR_BIND_MW)
    wr.bind_mw = {request.window, request.remote.rkey, request.binding};
  if (type == IBV_QPT_XRC_SEND) wr.qp_type.xrc.remote_srqn = request.to.srq_number.value();
  if (type == IBV_QPT_UD) {
    wr.wr.ud = {request.to.ah, request.to.qpn.value(), request.to.qkey};
  } else if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    wr.wr.atomic = {request.remote.address, request.operand, request.swap, request.remote.rkey};
  } else {
    wr.wr.rdma = {request.remote.address, request.remote.rkey};
  }
  return wr;
}

int PostWithPostSend(ibv_qp* qp, const std::vector<Request>& batch) {
  std::vector<std::vector<ibv_sge>> sges(batch.size());
  std::vector<ibv_send_wr> list(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    sges[i] = ToSges(batch[i].local);
    list[i] = ToSendWr(qp->qp_type, batch[i], sges[i]);
    if (i > 0) list[i - 1].next = &list[i];
  }
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(qp, list.data(), &refused);
}

void BuildOperation(ibv_qp_ex* qp, const Request& request) {
  const uint32_t rkey = request.remote.rkey;
  const uint64_t address = request.remote.address;
  switch (static_cast<int>(request.opcode)) {
    case IBV_WR_SEND:
      return ibv_wr_send(qp);
    case IBV_WR_SEND_WITH_IMM:
      return ibv_wr_send_imm(qp, htonl(request.immediate));
    case IBV_WR_SEND_WITH_INV:
      return ibv_wr_send_inv(qp, rkey);
    case IBV_WR_LOCAL_INV:
      return ibv_wr_local_inv(qp, rkey);
    case IBV_WR_BIND_MW:
      return ibv_wr_bind_mw(qp, request.window, rkey, &request.binding);
    case IBV_WR_RDMA_WRITE:
      return ibv_wr_rdma_write(qp, rkey, address);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return ibv_wr_rdma_write_imm(qp, rkey, address, htonl(request.immediate));
    case IBV_WR_RDMA_READ:
      return ibv_wr_rdma_read(qp, rkey, address);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return ibv_wr_atomic_cmp_swp(qp, rkey, address, request.operand, request.swap);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return ibv_wr_atomic_fetch_add(qp, rkey, address, request.operand);
    case IBV_WR_ATOMIC_WRITE:
      return ibv_wr_atomic_write(qp, rkey, address, &request.operand);
    case IBV_WR_FLUSH:
      return ibv_wr_flush(qp, rkey, address, request.remote.size, request.placement, request.level);
    default:
      throw std::invalid_argument("the harness cannot build this opcode");
  }
}

void SetDestination(ibv_qp_ex* qp, const Destination& to) {
  if (qp->qp_base.qp_type == IBV_QPT_UD) ibv_wr_set_ud_addr(qp, to.ah, to.qpn.value(), to.qkey);
  if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND) ibv_wr_set_xrc_srqn(qp, to.srq_number.value());
}

void SetInlineData(ibv_qp_ex* qp, const std::vector<Slice>& slices) {
  if (slices.size() == 1) return ibv_wr_set_inline_data(qp, slices[0].data, slices[0].size);
  std::vector<ibv_data_buf> buffers;
  buffers.reserve(slices.size());
  for (const Slice& slice : slices) buffers.push_back({slice.data, slice.size});
  ibv_wr_set_inline_data_list(qp, buffers.size(), buffers.data());
}

void SetSges(ibv_qp_ex* qp, const std::vector<ibv_sge>& sges) {
  if (sges.size() == 1) return ibv_wr_set_sge(qp, sges[0].lkey, sges[0].addr, sges[0].length);
  ibv_wr_set_sge_list(qp, sges.size(), sges.data());
}

int PostWithWrApi(ibv_qp_ex* qp, const std::vector<Request>& batch) {
  ibv_wr_start(qp);
  for (const Request& request : batch) {
    qp->wr_id = request.id;
    qp->wr_flags = request.flags;
    BuildOperation(qp, request);
    SetDestination(qp, request.to);
    if (!HasLocalBuffer(request)) continue;
    if ((request.flags & IBV_SEND_INLINE) != 0) {
      SetInlineData(qp, request.local);
    } else {
      SetSges(qp, ToSges(request.local));
    }
  }
  return ibv_wr_complete(qp);
}

}  // namespace

Endpoint::Endpoint(const Options& options)
    : options_(options), pd_(PdFor(options)), cq_(CqFor(options, pd_.device())) {
  Needs(options.type);
  if (options.api == Api::kWr) Needs(Ability::kWrApi);
  ibv_qp_init_attr_ex attributes = {
      .send_cq = cq_.get(),
      .recv_cq = cq_.get(),
      .srq = options.srq ? options.srq->get() : nullptr,
      .cap = options.capacity,
      .qp_type = options.type,
      .sq_sig_all = options.signal_all ? 1 : 0,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = pd_.get(),
      .send_ops_flags = options.operations.value_or(SendOperations(device(), options.type))};
  if (attributes.send_ops_flags == 0) attributes.comp_mask = IBV_QP_INIT_ATTR_PD;
  if (options.type == IBV_QPT_XRC_SEND) attributes.recv_cq = nullptr;
  if (options.type == IBV_QPT_XRC_RECV) {
    attributes = {.qp_type = options.type,
                  .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                  .xrcd = options.srq.value().xrcd().value().get()};
  }
  qp_.reset(CheckCreated(ibv_create_qp_ex(device().get(), &attributes), "ibv_create_qp_ex"));
  options_.capacity = attributes.cap;
}

Address Endpoint::address() const {
  ibv_port_attr port = {};
  Address own = {{},
                 qp_->qp_num,
                 options_.first_psn,
                 options_.type == IBV_QPT_XRC_RECV ? options_.srq.value().Number() : 0};
  CheckError(ibv_query_port(device().get(), options_.port, &port), "ibv_query_port");
  Check(ibv_query_gid(device().get(), options_.port, options_.gid_index, &own.gid) == 0,
        "ibv_query_gid");
  if (port.link_layer == IBV_LINK_LAYER_INFINIBAND) own.lid = port.lid;
  return own;
}

Region Endpoint::Register(size_t size, int access) const { return {pd_, Mapping(size), access}; }

Region Endpoint::RegisterFilled(size_t size, int access) const {
  Region region = Register(size, access);
  region.Fill(region.lkey);
  return region;
}

ibv_ah_attr Endpoint::RouteTo(const ibv_gid& gid) const {
  return {.grh = {.dgid = gid, .sgid_index = options_.gid_index, .hop_limit = 1},
          .is_global = 1,
          .port_num = options_.port};
}

ibv_ah_attr Endpoint::RouteTo(const Address& peer) const {
  return peer.lid == 0 ? RouteTo(peer.gid)
                       : ibv_ah_attr{.dlid = peer.lid, .port_num = options_.port};
}

Owned<ibv_ah> Endpoint::NewAh(ibv_ah_attr route) const {
  return Owned<ibv_ah>(CheckCreated(ibv_create_ah(pd_.get(), &route), "ibv_create_ah"));
}

Transition Endpoint::ToInit() const {
  const unsigned access = options_.access ? *options_.access : FullAccess(device());
  return {{.qp_state = IBV_QPS_INIT,
           .qkey = kDefaultQkey,
           .qp_access_flags = access,
           .pkey_index = options_.pkey_index,
           .port_num = options_.port},
          AttributesOf(options_.type) &
              (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY)};
}

Transition Endpoint::ToRtr(const Address& peer) const {
  return {{.qp_state = IBV_QPS_RTR,
           .path_mtu = options_.mtu,
           .rq_psn = peer.psn,
           .dest_qp_num = peer.qpn,
           .ah_attr = RouteTo(peer),
           .max_dest_rd_atomic = options_.max_dest_rd_atomic,
           .min_rnr_timer = options_.min_rnr_timer},
          AttributesOf(options_.type) &
              (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)};
}

Transition Endpoint::ToRts() const {
  return {{.qp_state = IBV_QPS_RTS,
           .sq_psn = options_.first_psn,
           .max_rd_atomic = options_.max_rd_atomic,
           .timeout = options_.timeout,
           .retry_cnt = options_.retry_count,
           .rnr_retry = options_.rnr_retry},
          AttributesOf(options_.type) &
              (IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC)};
}

int Endpoint::TryModify(Transition transition) {
  if ((transition.mask & IBV_QP_STATE) != 0 && transition.attributes.qp_state == IBV_QPS_SQD)
    Needs(Ability::kSqd);
  return ibv_modify_qp(qp(), &transition.attributes, transition.mask);
}

void Endpoint::Modify(const Transition& transition) {
  CheckError(TryModify(transition), "ibv_modify_qp");
}

void Endpoint::MoveTo(ibv_qp_state state) { Modify({.attributes = {.qp_state = state}}); }

void Endpoint::Connect(const Address& peer) {
  Modify(ToInit());
  Modify(ToRtr(peer));
  Modify(ToRts());
  peer_ = peer;
  if (options_.type == IBV_QPT_UD) ah_ = NewAh(RouteTo(peer));
}

ibv_qp_attr Endpoint::Query() const {
  Needs(Ability::kQueryQp);
  constexpr int kEverything = (IBV_QP_DEST_QPN << 1) - 1;
  ibv_qp_attr attributes = {};
  ibv_qp_init_attr initial = {};
  CheckError(ibv_query_qp(qp(), &attributes, kEverything, &initial), "ibv_query_qp");
  return attributes;
}

bool Endpoint::Reaches(ibv_qp_state state) const {
  return Eventually([&] { return State() == state; });
}

int Endpoint::TryPost(std::vector<Request> batch) {
  for (Request& request : batch) {
    NeedsAllOf(request);
    Destination& to = request.to;
    if (to.ah == nullptr) to.ah = ah_.get();
    if (!to.qpn) to.qpn = peer_.qpn;
    if (!to.srq_number) to.srq_number = peer_.srq_number;
  }
  if (options_.api == Api::kWr || std::any_of(batch.begin(), batch.end(), NeedsWrApi)) {
    return PostWithWrApi(CheckCreated(ibv_qp_to_qp_ex(qp()), "ibv_qp_to_qp_ex"), batch);
  }
  return PostWithPostSend(qp(), batch);
}

void Endpoint::PostAll(const std::vector<Request>& batch) {
  CheckError(TryPost(batch), "posting to the send queue");
}

void Endpoint::Post(const Request& request) { PostAll({request}); }

void Endpoint::Send(const Slice& source) { Post({IBV_WR_SEND, {source}}); }

void Endpoint::Write(const Slice& source, const Slice& target) {
  Post({IBV_WR_RDMA_WRITE, {source}, target});
}

void Endpoint::Read(const Slice& destination, const Slice& source) {
  Post({IBV_WR_RDMA_READ, {destination}, source});
}

void Endpoint::FetchAdd(const Slice& result, const Slice& target, uint64_t addend) {
  Post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
        .local = {result},
        .remote = target,
        .operand = addend});
}

void Endpoint::CompareSwap(const Slice& result, const Slice& target, uint64_t expected,
                           uint64_t desired) {
  Post({.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
        .local = {result},
        .remote = target,
        .operand = expected,
        .swap = desired});
}

void Endpoint::AtomicWrite(const Slice& target, uint64_t value) {
  Post({.opcode = IBV_WR_ATOMIC_WRITE, .remote = target, .operand = value});
}

void Endpoint::Flush(const Slice& target, uint8_t placement, uint8_t level) {
  Post({.opcode = IBV_WR_FLUSH, .remote = target, .placement = placement, .level = level});
}

int Endpoint::TryReceive(const std::vector<Slice>& buffers, uint64_t id) {
  std::vector<ibv_sge> sges = ToSges(buffers);
  if (sges.empty() && !subject.Has(Ability::kEmptyReceive)) sges.emplace_back();
  ibv_recv_wr wr = {.wr_id = id, .sg_list = sges.data(), .num_sge = static_cast<int>(sges.size())};
  ibv_recv_wr* refused = nullptr;
  if (options_.srq) return ibv_post_srq_recv(options_.srq->get(), &wr, &refused);
  return ibv_post_recv(qp(), &wr, &refused);
}

void Endpoint::Receive(const Slice& buffer, uint64_t id) {
  CheckError(TryReceive({buffer}, id), "ibv_post_recv");
}

void Connect(Endpoint& a, Endpoint& b) {
  a.Connect(b.address());
  b.Connect(a.address());
}

Pair ConnectedPair(const Options& both) { return ConnectedPair(both, both); }

Pair ConnectedPair(const Options& client, const Options& server) {
  Pair pair = {Endpoint(client), Endpoint(server)};
  Connect(pair.client, pair.server);
  return pair;
}

Pair XrcPair(const Srq& srq, Options client) {
  client.type = IBV_QPT_XRC_SEND;
  return ConnectedPair(client, {.type = IBV_QPT_XRC_RECV, .srq = srq});
}

ibv_qp* CreateQpWith(const Pd& pd, const Cq& cq, uint64_t operations, ibv_qp_type type) {
  Needs(type);
  Needs(Ability::kWrApi);
  ibv_qp_init_attr_ex attributes = {
      .send_cq = cq.get(),

      .recv_cq = cq.get(),
      .qp_type = type,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = pd.get(),
      .send_ops_flags = operations};
  return ibv_create_qp_ex(pd.device().get(), &attributes);
}

void Needs(ibv_qp_type type) {
  using enum Ability;
  Needs(type == IBV_QPT_RC ? kRc : type == IBV_QPT_UC ? kUc : type == IBV_QPT_UD ? kUd : kXrc);
}

void Needs(ibv_wr_opcode opcode) {
  using enum Ability;
  switch (static_cast<int>(opcode)) {
    case IBV_WR_SEND_WITH_IMM:
      return Needs(kImmediate);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      Needs(kImmediate);
      return Needs(kWrite);
    case IBV_WR_RDMA_WRITE:
      return Needs(kWrite);
    case IBV_WR_RDMA_READ:
      return Needs(kRead);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return Needs(kAtomics);
    case IBV_WR_ATOMIC_WRITE:
      return Needs(kAtomicWrite);
    case IBV_WR_FLUSH:
      return Needs(kFlush);
    case IBV_WR_LOCAL_INV:
    case IBV_WR_SEND_WITH_INV:
      return Needs(kInvalidate);
    default:
      return;
  }
}

const char* NameOf(ibv_wr_opcode opcode) {
  switch (static_cast<int>(opcode)) {
    case IBV_WR_SEND:
      return "Send";
    case IBV_WR_SEND_WITH_IMM:
      return "SendWithImm";
    case IBV_WR_RDMA_WRITE:
      return "Write";
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return "WriteWithImm";
    case IBV_WR_RDMA_READ:
      return "Read";
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return "CompareSwap";
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return "FetchAdd";
    case IBV_WR_ATOMIC_WRITE:
      return "AtomicWrite";
    case IBV_WR_FLUSH:
      return "Flush";
    default:
      return "Unknown";
  }
}

const char* NameOf(Api api) { return api == Api::kWr ? "Wr" : "PostSend"; }

const char* NameOf(ibv_qp_type type) {
  switch (type) {
    case IBV_QPT_RC:
      return "Rc";
    case IBV_QPT_UC:
      return "Uc";
    case IBV_QPT_UD:
      return "Ud";
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV:
      return "Xrc";
    default:
      return "Unknown";
  }
}

}  // namespace urxe::test
