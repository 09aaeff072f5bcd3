#include "emulator/kernel/nldev/resources.h"

#include <netinet/in.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <set>
#include <type_traits>
#include <variant>
#include <vector>

#include <rdma/ib_user_ioctl_verbs.h>

#include "emulator/registry/reader.h"

namespace urxe::kernel {
namespace {

using registry::CmIdRecord;
using registry::ContextRecord;
using registry::CqRecord;
using registry::MrRecord;
using registry::PdRecord;
using registry::QpRecord;
using registry::RecordId;
using registry::SrqRecord;

// One object, among the others of its process.
class Subject {
 public:
  explicit Subject(const registry::DeviceRecords& owned)
      : holdings_(owned), users_(owned.records.size()) {
    for (const registry::Record& record : owned.records)
      std::visit([this](const auto& user) { Note(user); }, record);
  }

  uint64_t Users() const { return users_[id]; }
  const std::set<uint32_t>& QpsOfSrq() { return qps_of_srqs_[id]; }

  void PutNumberOf(RecordId other, rdma_nldev_attr type, NetlinkReply& reply) const {
    if (other != 0) reply.Put32(type, holdings_.Number(other));
  }

  RecordId id = 0;

 private:
  void Note(const auto& user) {
    if constexpr (requires { user.pd; }) Use(user.pd);
    if constexpr (requires { user.cq; }) Use(user.cq);
  }

  void Note(const QpRecord& qp) {
    for (const RecordId used : {qp.pd, qp.send_cq, qp.receive_cq}) Use(used);
    if (qp.srq != 0) qps_of_srqs_[qp.srq].insert(qp.number);
  }

  void Use(RecordId used) {
    if (used < users_.size()) ++users_[used];
  }

  const registry::DeviceRecords& holdings_;
  std::vector<uint32_t> users_;
  std::map<RecordId, std::set<uint32_t>> qps_of_srqs_;
};

void Put(const ContextRecord& /*context*/, Subject& /*subject*/, NetlinkReply& /*reply*/) {}

void Put(const PdRecord& pd, Subject& subject, NetlinkReply& reply) {
  reply.Put64(RDMA_NLDEV_ATTR_RES_USECNT, subject.Users());
  subject.PutNumberOf(pd.context, RDMA_NLDEV_ATTR_RES_CTXN, reply);
}

void Put(const MrRecord& mr, Subject& subject, NetlinkReply& reply) {
  reply.Put32(RDMA_NLDEV_ATTR_RES_RKEY, mr.rkey);
  reply.Put32(RDMA_NLDEV_ATTR_RES_LKEY, mr.lkey);
  reply.Put64(RDMA_NLDEV_ATTR_RES_MRLEN, mr.length);
  subject.PutNumberOf(mr.pd, RDMA_NLDEV_ATTR_RES_PDN, reply);
}

void Put(const CqRecord& cq, Subject& subject, NetlinkReply& reply) {
  reply.Put32(RDMA_NLDEV_ATTR_RES_CQE, cq.entries);
  reply.Put64(RDMA_NLDEV_ATTR_RES_USECNT, subject.Users());
  reply.Put8(RDMA_NLDEV_ATTR_DEV_DIM, 0);
  subject.PutNumberOf(cq.context, RDMA_NLDEV_ATTR_RES_CTXN, reply);
}

void Put(const SrqRecord& srq, Subject& subject, NetlinkReply& reply) {
  // Linux lists ranges, but our numbers are random. More would not fit a message.
  constexpr size_t kMostQps = 100;
  reply.Put8(RDMA_NLDEV_ATTR_RES_TYPE, srq.type);
  subject.PutNumberOf(srq.pd, RDMA_NLDEV_ATTR_RES_PDN, reply);
  subject.PutNumberOf(srq.cq, RDMA_NLDEV_ATTR_RES_CQN, reply);
  reply.Open(RDMA_NLDEV_ATTR_RES_QP);
  size_t listed = 0;
  for (const uint32_t number : subject.QpsOfSrq()) {
    if (listed++ == kMostQps) break;
    reply.Open(RDMA_NLDEV_ATTR_RES_QP_ENTRY);
    reply.Put32(RDMA_NLDEV_ATTR_RES_LQPN, number);
    reply.Close();
  }
  reply.Close();
}

void Put(const QpRecord& qp, Subject& subject, NetlinkReply& reply) {
  subject.PutNumberOf(qp.pd, RDMA_NLDEV_ATTR_RES_PDN, reply);
  if (qp.type == IB_UVERBS_QPT_RC || qp.type == IB_UVERBS_QPT_UC) {
    reply.Put32(RDMA_NLDEV_ATTR_RES_RQPN, qp.remote_number);
    reply.Put32(RDMA_NLDEV_ATTR_RES_RQ_PSN, qp.receive_psn);
  }
  reply.Put32(RDMA_NLDEV_ATTR_RES_SQ_PSN, qp.send_psn);
  if (qp.type != IB_UVERBS_QPT_UD)
    reply.Put8(RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, qp.migration_state);
  reply.Put8(RDMA_NLDEV_ATTR_RES_TYPE, qp.type);
  reply.Put8(RDMA_NLDEV_ATTR_RES_STATE, qp.state);
}

void PutEnd(const CmIdRecord::End& end, rdma_nldev_attr type, NetlinkReply& reply) {
  sockaddr_storage address{};
  if (end.family == AF_INET) {
    sockaddr_in v4{AF_INET, htons(end.port)};
    std::memcpy(&v4.sin_addr, &end.ip.bytes[12], sizeof(v4.sin_addr));
    std::memcpy(&address, &v4, sizeof(v4));
  } else if (end.family == AF_INET6) {
    sockaddr_in6 v6{AF_INET6, htons(end.port)};
    std::memcpy(&v6.sin6_addr, end.ip.bytes.data(), sizeof(v6.sin6_addr));
    std::memcpy(&address, &v6, sizeof(v6));
  } else {
    return;
  }
  reply.Put(type, &address, sizeof(address));
}

void Put(const CmIdRecord& id, Subject& /*subject*/, NetlinkReply& reply) {
  if (id.qp_number != 0) {
    reply.Put32(RDMA_NLDEV_ATTR_RES_LQPN, id.qp_number);
    reply.Put8(RDMA_NLDEV_ATTR_RES_TYPE, id.qp_type);
  }
  reply.Put32(RDMA_NLDEV_ATTR_RES_PS, id.port_space);
  reply.Put8(RDMA_NLDEV_ATTR_RES_STATE, static_cast<uint8_t>(id.state));
  PutEnd(id.source, RDMA_NLDEV_ATTR_RES_SRC_ADDR, reply);
  PutEnd(id.destination, RDMA_NLDEV_ATTR_RES_DST_ADDR, reply);
}

// 0 if it is on no port yet, and empty for a kind that belongs to the device.
std::optional<uint32_t> PortOf(const auto& /*record*/) { return std::nullopt; }
std::optional<uint32_t> PortOf(const QpRecord& qp) { return qp.port; }
std::optional<uint32_t> PortOf(const CmIdRecord& id) { return id.port; }

// The attributes of one kind of object.
struct Listing {
  rdma_nldev_attr table;
  rdma_nldev_attr entry;
  rdma_nldev_attr number;
  bool numbers_only = false;
};

// Calls `visit` with each object of the kind, its number, and a function that puts its attributes.
template <typename Kind>
Result<> VisitAll(const NldevRequest& request, const run::DeviceState& device,
                  const Listing& listing, NetlinkReply& reply, auto visit) {
  return registry::VisitDeviceRecords(
      request.Host(), device, [&](const registry::DeviceRecords& owned) {
        Subject subject(owned);
        for (; subject.id < owned.records.size(); ++subject.id) {
          const Kind* record = std::get_if<Kind>(&owned.records[subject.id]);
          if (record == nullptr) continue;
          uint32_t number = owned.Number(subject.id);
          if constexpr (std::is_same_v<Kind, QpRecord>) number = record->number;
          visit(*record, number, [&] {
            reply.Put32(listing.number, number);
            if (listing.numbers_only) return;
            if (const uint32_t port = PortOf(*record).value_or(0))
              reply.Put32(RDMA_NLDEV_ATTR_PORT_INDEX, port);
            if (owned.pid > 0) reply.Put32(RDMA_NLDEV_ATTR_RES_PID, owned.pid);
            Put(*record, subject, reply);
          });
        }
      });
}

bool IsElsewhere(const auto& record, const NldevRequest& request) {
  return request.Has(RDMA_NLDEV_ATTR_PORT_INDEX) && PortOf(record) == 0;
}

template <typename Kind>
Result<> Dump(const NldevRequest& request, const run::DeviceState& device, const Listing& listing,
              NetlinkReply& reply) {
  bool begun = false;
  return VisitAll<Kind>(
      request, device, listing, reply, [&](const Kind& record, uint32_t, auto put) {
        if (IsElsewhere(record, request)) return;
        // No entry takes up half a message.
        if (!std::exchange(begun, true) || reply.Size() > NetlinkReply::kLargestMessage / 2) {
          BeginAbout(device, reply);
          reply.Open(listing.table);
        }
        reply.Open(listing.entry);
        put();
        reply.Close();
      });
}

template <typename Kind>
Result<> Find(const NldevRequest& request, const run::DeviceState& device, const Listing& listing,
              NetlinkReply& reply) {
  const std::optional<uint32_t> wanted = request.Number(listing.number);
  if (!wanted) return Refuse(EINVAL, "it names no object");
  if (request.Has(RDMA_NLDEV_ATTR_PORT_INDEX) != PortOf(Kind{}).has_value())
    return Refuse(EINVAL, "QPs and CM ids, and only they, are named with their port");
  int error = ENOENT;
  Result<> visited = VisitAll<Kind>(request, device, listing, reply,
                                    [&](const Kind& record, uint32_t number, auto put) {
                                      if (number != *wanted || error == 0) return;
                                      error = IsElsewhere(record, request) ? EAGAIN : 0;
                                      if (error != 0) return;
                                      BeginAbout(device, reply);
                                      put();
                                    });
  if (visited && error != 0) return Refuse(error, "there is no object {} there", *wanted);
  return visited;
}

template <typename Kind>
Result<> Get(const NldevRequest& request, const Listing& listing, NetlinkReply& reply) {
  return request.Device().and_then([&](const run::DeviceState* device) {
    return (reply.IsDump() ? Dump<Kind> : Find<Kind>)(request, *device, listing, reply);
  });
}

}  // namespace

Result<> SummarizeResources(const run::HostState& host, const run::DeviceState& device,
                            NetlinkReply& reply) {
  std::array<uint64_t, std::variant_size_v<registry::Record>> counts{};
  auto counted =
      registry::VisitDeviceRecords(host, device, [&](const registry::DeviceRecords& owned) {
        for (const registry::Record& record : owned.records) ++counts[record.index()];
      });
  if (!counted) return counted;
  BeginAbout(device, reply);
  reply.Open(RDMA_NLDEV_ATTR_RES_SUMMARY);
  const auto put = [&](std::string_view name, const registry::Record& kind) {
    reply.Open(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);
    reply.PutText(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, name);
    reply.Put64(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, counts[kind.index()]);
    reply.Close();
  };
  put("pd", PdRecord{});
  put("cq", CqRecord{});
  put("qp", QpRecord{});
  put("cm_id", CmIdRecord{});
  put("mr", MrRecord{});
  put("ctx", ContextRecord{});
  put("srq", SrqRecord{});
  return {};
}

Result<> GetContexts(const NldevRequest& request, NetlinkReply& reply) {
  return Get<ContextRecord>(
      request, {RDMA_NLDEV_ATTR_RES_CTX, RDMA_NLDEV_ATTR_RES_CTX_ENTRY, RDMA_NLDEV_ATTR_RES_CTXN},
      reply);
}

Result<> GetPds(const NldevRequest& request, NetlinkReply& reply) {
  return Get<PdRecord>(
      request, {RDMA_NLDEV_ATTR_RES_PD, RDMA_NLDEV_ATTR_RES_PD_ENTRY, RDMA_NLDEV_ATTR_RES_PDN},
      reply);
}

Result<> GetMrs(const NldevRequest& request, NetlinkReply& reply) {
  return Get<MrRecord>(
      request, {RDMA_NLDEV_ATTR_RES_MR, RDMA_NLDEV_ATTR_RES_MR_ENTRY, RDMA_NLDEV_ATTR_RES_MRN},
      reply);
}

Result<> GetCqs(const NldevRequest& request, NetlinkReply& reply) {
  return Get<CqRecord>(
      request, {RDMA_NLDEV_ATTR_RES_CQ, RDMA_NLDEV_ATTR_RES_CQ_ENTRY, RDMA_NLDEV_ATTR_RES_CQN},
      reply);
}

Result<> GetSrqs(const NldevRequest& request, NetlinkReply& reply) {
  return Get<SrqRecord>(
      request, {RDMA_NLDEV_ATTR_RES_SRQ, RDMA_NLDEV_ATTR_RES_SRQ_ENTRY, RDMA_NLDEV_ATTR_RES_SRQN},
      reply);
}

Result<> GetQps(const NldevRequest& request, NetlinkReply& reply) {
  return Get<QpRecord>(
      request, {RDMA_NLDEV_ATTR_RES_QP, RDMA_NLDEV_ATTR_RES_QP_ENTRY, RDMA_NLDEV_ATTR_RES_LQPN},
      reply);
}

Result<> GetCmIds(const NldevRequest& request, NetlinkReply& reply) {
  return Get<CmIdRecord>(
      request,
      {RDMA_NLDEV_ATTR_RES_CM_ID, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY, RDMA_NLDEV_ATTR_RES_CM_IDN},
      reply);
}

Result<> GetMrCounters(const NldevRequest& request, NetlinkReply& reply) {
  return Get<MrRecord>(request,
                       {RDMA_NLDEV_ATTR_RES_MR, RDMA_NLDEV_ATTR_RES_MR_ENTRY,
                        RDMA_NLDEV_ATTR_RES_MRN, /*numbers_only=*/true},
                       reply);
}

}  // namespace urxe::kernel
