#pragma once

#include <memory>
#include <unordered_map>

#include "emulator/process/process.h"
#include "emulator/verbs/handle_table.h"

namespace urxe::verbs {

class QueuePair;

// Its receive QPs can reach its SRQs. One that a file names belongs to all the host's processes
// that open it, and this is one process's part of it.
//
// A request goes to the process that has its SRQ. So each process has a replica of the receive QPs
// that it serves or holds, and the ledger keeps the replicas in step.
class XrcDomain : public std::enable_shared_from_this<XrcDomain> {
 public:
  // As ibv_open_xrcd.
  static Result<std::shared_ptr<XrcDomain>> Open(DeviceRef owner, int fd, int open_flags);
  explicit XrcDomain(DeviceRef owner) : owner_(owner) {}
  XrcDomain(const XrcDomain&) = delete;
  ~XrcDomain();

  bool IsShared() const { return entry_ != nullptr; }
  // Takes in a new QP.
  Result<> Add(const std::shared_ptr<QueuePair>& qp);
  void Remove(wire::Qpn qpn) { receivers_.erase(qpn); }
  // Null if the domain has no such QP, in any process. The engine must be running.
  std::shared_ptr<QueuePair> Find(wire::Qpn qpn);
  // Brings the replicas up to date.
  void Refresh();

 private:
  process::Ledger& Ledger() const { return owner_.process.GetLedger(); }

  DeviceRef owner_;
  Fd file_;  // Keeps the inode that names the domain from being reused.
  process::Ledger::XrcDomain* entry_ = nullptr;
  uint32_t generation_ = Ledger().Generation();
  std::unordered_map<wire::Qpn, std::weak_ptr<QueuePair>> receivers_;
};

// One ibv_open_xrcd.
class XrcdHandle : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kXrcDomain;

  explicit XrcdHandle(std::shared_ptr<XrcDomain> opened) : domain(std::move(opened)) {}

  const std::shared_ptr<XrcDomain> domain;
};

// The number of an SRQ in a shared domain, which leads the engine to the QP of each request.
class XrcEntrance final : private process::Engine::Client {
 public:
  static Result<std::unique_ptr<XrcEntrance>> Open(DeviceRef owner, XrcDomain& domain);
  XrcEntrance(process::Engine& engine, XrcDomain& domain) : engine_(&engine), domain_(domain) {}
  XrcEntrance(const XrcEntrance&) = delete;
  virtual ~XrcEntrance();

  uint32_t Number() const { return Value(run::QpnOf(Id())); }

 private:
  Client* Receiver(wire::Qpn qpn) override;
  void OnPacket(const wire::Route& /*route*/, const wire::Packet& /*packet*/,
                Time /*now*/) override {}
  void OnTimer(Time /*now*/) override {}
  void Orphan() override { engine_ = nullptr; }

  process::Engine* engine_;
  XrcDomain& domain_;
  // The replicas that no handle keeps.
  std::vector<std::shared_ptr<QueuePair>> visitors_;
};

}  // namespace urxe::verbs
