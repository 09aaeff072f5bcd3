#pragma once

#include "emulator/check/reporting.h"
#include "emulator/fabric/qp_directory.h"
#include "emulator/transport/endpoint.h"

namespace urxe::check {

// The rules about the two ends of a connection. They judge only when a request is posted: before
// that, either end may be half-way through connecting again.
class ConnectionChecks {
 public:
  // With an id of 0 it judges nothing.
  ConnectionChecks(fabric::QpDirectory& directory, const transport::Endpoint& qp, run::QpId id);
  ConnectionChecks(const ConnectionChecks&) = delete;
  ~ConnectionChecks();

  // `peer_id` is 0 unless the route ends at urxe.
  void OnModified(const ib_uverbs_modify_qp& request, run::QpId peer_id);
  // `reads` are the READs and atomics that can be under way together with it.
  void OnPosted(const transport::SendWqe& wqe, const Request& request, uint32_t reads);
  // In a forked child.
  void Orphan() { own_ = nullptr; }

  // Where the peer last posted a request with that key.
  StackId PeerPosted(uint32_t rkey);
  Place Connected() const { return {Role::kConnected, connected_}; }

 private:
  using Entry = fabric::QpDirectory::Entry;

  Entry* Peer();
  void CheckFirstRequest(const Request& request);
  void Disagree(const Request& request, const Entry& peer, std::string_view how) const;

  fabric::QpDirectory& directory_;
  const transport::Endpoint& qp_;
  Entry* own_;
  run::QpId peer_{};
  bool has_posted_ = false;
  uint32_t first_psn_ = 0;
  StackId connected_ = StackId::kUnknown;
};

}  // namespace urxe::check
