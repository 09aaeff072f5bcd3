#include "emulator/verbs/xrc_domain.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "emulator/verbs/queue_pair.h"

namespace urxe::verbs {

Result<std::shared_ptr<XrcDomain>> XrcDomain::Open(DeviceRef owner, int fd, int open_flags) {
  // Its QPs reach any of its SRQs.
  owner.process.GetShards().Merge();
  auto domain = std::make_shared<XrcDomain>(owner);
  if (fd == -1) return domain;
  struct stat status {};
  if (fstat(fd, &status) != 0) return Cannot("use the domain's file");
  domain->file_ = Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!domain->file_) return Cannot("keep the domain's file");

  process::Ledger& ledger = owner.process.GetLedger();
  if (auto opened = ledger.Open().and_then([&] { return ledger.ReserveXrc(); }); !opened)
    return Pass(opened);
  ledger.Sweep();
  auto lock = ledger.Lock();
  auto* entry = ledger.Shared().xrc_domains.Find([&](const process::Ledger::XrcDomain& each) {
    return each.node == owner.device.Node() && each.file_system == status.st_dev &&
           each.inode == status.st_ino;
  });
  if (entry != nullptr && (open_flags & O_EXCL) != 0)
    return Refuse(EINVAL, "the file has a domain already, and O_EXCL is set");
  if (entry == nullptr) {
    if ((open_flags & O_CREAT) == 0)
      return Refuse(EAGAIN, "the file has no domain on this host, and O_CREAT is not set");
    entry = ledger.Shared().xrc_domains.Add();
    if (entry == nullptr) return Refuse(ENOMEM, "the host has too many XRC domains with a file");
    entry->node = owner.device.Node();
    entry->file_system = status.st_dev;
    entry->inode = status.st_ino;
  }
  ledger.Hold(*entry);
  lock.reset();

  auto& known = owner.device.xrc_domains;
  std::erase_if(known, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<XrcDomain>& ours = known[entry->serial];
  if (auto opened = ours.lock(); opened && opened->generation_ == ledger.Generation())
    return opened;
  domain->entry_ = entry;
  ours = domain;
  return domain;
}

XrcDomain::~XrcDomain() {
  if (!IsShared() || generation_ != Ledger().Generation()) return;
  const auto lock = Ledger().Lock();
  Ledger().Release(*entry_);
}

Result<> XrcDomain::Add(const std::shared_ptr<QueuePair>& qp) {
  if (IsShared()) {
    const auto lock = Ledger().Lock();
    process::Ledger::XrcReceiver* entry = Ledger().Shared().xrc_receivers.Add();
    if (entry == nullptr) return Refuse(ENOMEM, "the host has too many shared XRC receive QPs");
    entry->domain = entry_->serial;
    entry->id = qp->AsClient().Id();
    entry->version = 0;
    entry->event_count = 0;
    Ledger().Hold(*entry);
    qp->Replicate(*entry);
  }
  receivers_[qp->Number()] = qp;
  return {};
}

std::shared_ptr<QueuePair> XrcDomain::Find(wire::Qpn qpn) {
  if (const auto known = receivers_.find(qpn); known != receivers_.end()) {
    std::shared_ptr<QueuePair> qp = known->second.lock();
    return qp->IsGone() ? nullptr : qp;
  }
  if (!IsShared()) return nullptr;
  auto* entry = Ledger().Shared().xrc_receivers.Find([&](const process::Ledger::XrcReceiver& each) {
    return run::QpnOf(each.id) == qpn && each.domain == entry_->serial && Ledger().IsHeld(each);
  });
  if (entry == nullptr) return nullptr;
  auto qp = QueuePair::ReplicaOf(owner_, shared_from_this(), *entry);
  if (qp) receivers_[qpn] = qp;
  return qp;
}

void XrcDomain::Refresh() {
  for (const auto& [qpn, qp] : receivers_) qp.lock()->Pull();
}

Result<std::unique_ptr<XrcEntrance>> XrcEntrance::Open(DeviceRef owner, XrcDomain& domain) {
  auto engine = owner.process.GetShards().StartFirst(owner.device);
  if (!engine) return Pass(engine);
  auto entrance = std::make_unique<XrcEntrance>(**engine, domain);
  return (*engine)->AddSrq(*entrance, owner.device.Port(1).space).map([&] {
    return std::move(entrance);
  });
}

XrcEntrance::~XrcEntrance() {
  if (engine_ != nullptr) engine_->Remove(*this);
}

process::Engine::Client* XrcEntrance::Receiver(wire::Qpn qpn) {
  std::shared_ptr<QueuePair> qp = domain_.Find(qpn);
  if (!qp) return nullptr;
  if (qp.use_count() == 1) {
    std::erase_if(visitors_, [](const auto& visitor) { return visitor->IsGone(); });
    visitors_.push_back(qp);
  }
  return &qp->AsClient();
}

}  // namespace urxe::verbs
