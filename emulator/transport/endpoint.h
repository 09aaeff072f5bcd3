#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <string>

#include "emulator/memory/local_buffer.h"
#include "emulator/profile/usage.h"
#include "emulator/transport/host.h"
#include "emulator/transport/receive_queue.h"
#include "emulator/transport/reorderer.h"
#include "emulator/transport/send_queue.h"
#include "emulator/transport/work_observer.h"
#include "emulator/wire/address.h"

namespace urxe::transport {

// The attributes that modify_qp sets, in the units of verbs.
struct Attributes {
  kabi::QpState state = kabi::QpState::kReset;
  uint32_t access = 0;
  uint32_t qkey = 0;
  wire::Route route;
  wire::Qpn peer_qpn{};
  bool peer_on_fabric = false;  // The peer is urxe, on this host or in its cluster.
  uint8_t path_mtu = 0;
  uint8_t active_mtu = 0;  // The port's, if known.
  uint8_t timeout = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry = 0;
  uint8_t min_rnr_timer = 0;
  uint8_t max_rd_atomic = 0;
  uint8_t max_dest_rd_atomic = 0;

  // In SQD, until the requests that have been started are complete.
  bool draining = false;
  bool notify_drained = false;
  bool last_wqe_reported = false;
  // Unsignalled sends that are done, since the last completion.
  uint32_t unreported_sends = 0;

  uint32_t Mtu() const { return 128U << path_mtu; }
  // The whole MTUs in that many bytes. The compiler would divide.
  uint64_t MtusIn(uint64_t bytes) const { return bytes >> std::countr_zero(Mtu()); }
  // How many of that many middle packets one train takes.
  uint8_t TrainOf(uint64_t middles) const {
    return std::clamp<uint64_t>(middles, 1, MtusIn(wire::kMaxTrainPayload));
  }
};

// Why a work request ends in error.
struct Failure {
  kabi::WcStatus status;
  std::string cause;
  bool peer_has_cause = false;
};

// Some of the bytes of a message from the peer.
struct Payload {
  wire::Operation operation;
  uint64_t offset;
  wire::Bytes bytes;
  bool ends_message;
};

// One QP, as the parts of its transport share it. Any of them may move it to the error state.
struct Endpoint {
  Network& network;
  Queues& queues;
  Scheduler& scheduler;
  FaultSource& faults;
  Diagnostics& diagnostics;
  const Profile& profile;
  Usage& usage;
  memory::KeyTable& keys;
  kabi::QpType type;
  wire::Qpn qpn;
  memory::Domain domain;
  SendQueue send_queue;
  ReceiveQueue receive_queue;
  bool shares_receives;  // It has an SRQ, so its own receive queue stays empty.
  bool signal_all;
  Attributes attributes;
  uint64_t last_checked = 0;  // The serial of a send WQE. One that has to wait is checked again.
  Reorderer reorderer{faults, keys};
  WorkObserver* observer = nullptr;
  // Where the responders of several processes take turns: the MSN, above the expected PSN.
  std::atomic<uint64_t>* progress = nullptr;

  bool Failed() const { return attributes.state == kabi::QpState::kError; }
  bool IsReliable() const { return type != kabi::QpType::kUc && type != kabi::QpType::kUd; }
  bool Signals(uint32_t flags) const { return signal_all || (flags & kabi::kSendSignaled) != 0; }
  wire::Service Service() const;
  memory::PagingUse PagingFor(uint32_t operation) const {
    return {operation, profile.paging.*Paging::Of(type), &(usage.needed.paging.*Paging::Of(type))};
  }
  memory::LocalBuffer BufferOf(const SendWqe& wqe) const {
    return {keys, domain, PagingFor(wqe.operation->paging), wqe.sges};
  }
  // How many packets a message takes; an empty one takes one.
  uint32_t PacketsFor(uint64_t length) const;

  // All data from the peer is stored through these. The key must resolve.
  [[nodiscard]] bool Store(memory::Key key, const memory::DmaRange& to, const Payload& payload);
  memory::Granted Scatter(const memory::LocalBuffer& buffer, Payload payload);

  // These take the oldest send WQE off its queue.
  void PopSend() {
    send_queue.Pop();
    if (observer != nullptr) observer->OnSendGone();
  }
  void CompleteSend(const SendWqe& wqe);
  void FailSend(const SendWqe& wqe, const Failure& failure);

  void FailReceive(const ReceiveWqe& wqe, kabi::WcStatus status, uint32_t xrc_srq = 0);
  // No send WQE is under way.
  void OnSendQueueIdle();

  // Completes with WR_FLUSH_ERR, in order, what the state does not let run: in SQE the sends, and
  // in ERR everything.
  void FlushWithError();
};

}  // namespace urxe::transport
