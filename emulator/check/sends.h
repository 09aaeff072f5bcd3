#pragma once

#include <deque>
#include <span>
#include <vector>

#include "emulator/check/pending_reads.h"
#include "emulator/check/queue_limits.h"
#include "emulator/check/registrations.h"
#include "emulator/check/snapshot.h"
#include "emulator/transport/endpoint.h"

namespace urxe::check {

// As in "a WRITE".
std::string_view NameOf(const OperationInfo& operation);

// The requests in a QP's send queue, in its order.
class Sends {
 public:
  // `cq` is null for a QP that cannot send.
  Sends(transport::Endpoint& qp, CqChecks* cq) : qp_(qp), cq_(cq) {}
  Sends(const Sends&) = delete;
  ~Sends();

  // `inlined` is where its inline data came from, as far as that is known.
  void OnPosted(const transport::SendWqe& wqe, const Request& request,
                std::span<const rxe_sge> inlined);
  // As in transport::WorkObserver.
  void OnSending(const transport::SendWqe& wqe, uint64_t end);
  void OnGone();
  void Clear();

  // The READs and atomics that can be under way together with the newest request.
  uint32_t Reads() const { return reads_; }
  // The latest request to leave the queue, if any of it was sent.
  const std::optional<Request>& LastSent() const { return last_sent_; }

  // The first request that has yet to read or write the MR, or to be sent through the AH. Once it
  // has been sent, the program may know of that from its peer.
  const Request* Needing(const Registration& registration) const;
  const Request* Needing(const memory::KeyTable& device, uint32_t address_handle) const;
  bool HasSignalledBefore(uint64_t serial) const;
  bool IsEmpty() const { return sends_.empty(); }

 private:
  struct Send {
    Request request;
    uint64_t serial;
    bool signalled;
    bool takes_resource;
    uint32_t address_handle;
    bool started = false;
    bool sent = false;  // All of its data, if it carries any.
    std::vector<Segment> segments;
    std::vector<PendingReads::Entry> results;
    Snapshot snapshot;
  };

  transport::Endpoint& qp_;
  CqChecks* cq_;
  std::deque<Send> sends_;
  uint64_t fence_ = 0;  // The serial of the latest fenced request.
  uint32_t reads_ = 0;
  std::optional<Request> last_sent_;
};

}  // namespace urxe::check
