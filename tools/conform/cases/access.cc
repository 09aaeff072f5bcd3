// Every combination of the access flags of a QP and an MR. windows.cc has those of a window.
#include <string>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

// Of a new connection between the two domains.
ibv_wc_status StatusWith(const Pd& requester, const Pd& responder, int qp_access,
                         const Request& request) {
  auto [client, server] = ConnectedPair({.pd = requester}, {.pd = responder, .access = qp_access});
  CheckError(server.TryReceive({}), "ibv_post_recv");
  client.Post(request);
  return client.NextCompletion().status;
}

ibv_wc_status ExpectedStatus(int needed, int qp_access, int mr_access) {
  if ((qp_access & needed) != needed) return IBV_WC_REM_INV_REQ_ERR;
  return (mr_access & needed) != needed ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS;
}

void CheckOperation(ibv_wr_opcode opcode, int needed, int mr_access) {
  const Pd requester;
  const Pd responder;
  const Region local(requester, Mapping(8));
  const Region remote(responder, Mapping(8), IBV_ACCESS_LOCAL_WRITE | mr_access);
  for (const int qp_access : SubsetsOf(kRemoteAccess)) {
    SCOPED_TRACE("the QP has " + NameOfAccess(qp_access));
    local.SetWord(1);
    remote.SetWord(2);
    const ibv_wc_status expected = ExpectedStatus(needed, qp_access, mr_access);
    const uint64_t operand = opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? 2 : 3;

    EXPECT_EQ(
        StatusWith(requester, responder, qp_access,
                   {.opcode = opcode, .local = {local}, .remote = remote, .operand = operand}),
        expected);

    EXPECT_EQ(local.Word() != 1 || remote.Word() != 2, expected == IBV_WC_SUCCESS);
  }
}

[[maybe_unused]] const bool kOperationsAdded = [] {
  for (const auto& [opcode, needed] : kRemoteOperations) {
    for (const int mr_access : SubsetsOf(kRemoteAccess)) {
      AddCase(NameOf(opcode), "MrWith" + NameOfAccess(mr_access),
              {"Linux: rxe_receiver",
               "It needs the " + NameOfAccess(needed) +
                   " flag on the QP, or gives REM_INV_REQ_ERR, and then on the MR, or gives "
                   "REM_ACCESS_ERR. No other flag counts."},
              [opcode = opcode, needed = needed, mr_access] {
                CheckOperation(opcode, needed, mr_access);
              });
    }
  }
  return true;
}();

void CheckFlush(int needed, uint8_t level, int mr_access) {
  const Pd requester;
  const Pd responder;
  const Region remote(responder, Mapping(kPage), kReadWrite | mr_access);
  const uint8_t placement =
      ((needed & IBV_ACCESS_FLUSH_GLOBAL) != 0 ? IBV_FLUSH_GLOBAL : 0) |
      ((needed & IBV_ACCESS_FLUSH_PERSISTENT) != 0 ? IBV_FLUSH_PERSISTENT : 0);
  const int known = (subject.Has(Ability::kFlushGlobal) ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
                    (subject.Has(Ability::kFlushPersistent) ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
  for (const int qp_access : SubsetsOf(known)) {
    EXPECT_EQ(
        StatusWith(
            requester, responder, kRemoteAccess | qp_access,
            {.opcode = IBV_WR_FLUSH, .remote = remote, .placement = placement, .level = level}),
        ExpectedStatus(needed, qp_access, mr_access))
        << "the QP has " << NameOfAccess(qp_access);
  }
}

[[maybe_unused]] const bool kFlushesAdded = [] {
  for (const int needed : SubsetsOf(kFlushAccess)) {
    if (needed == 0) continue;
    for (const uint8_t level : {IBV_FLUSH_RANGE, IBV_FLUSH_MR}) {
      for (const int mr_access : SubsetsOf(kFlushAccess)) {
        AddCase(
            "Flush" + NameOfAccess(needed) + (level == IBV_FLUSH_MR ? "OfMr" : "OfRange"),
            "MrWith" + NameOfAccess(mr_access),
            {"Linux: rxe_receiver",
             "It needs the flag of each placement on the QP, or gives REM_INV_REQ_ERR, and then "
             "on the MR, or gives REM_ACCESS_ERR."},
            [=] { CheckFlush(needed, level, mr_access); });
      }
    }
  }
  return true;
}();

}  // namespace
}  // namespace urxe::conform
