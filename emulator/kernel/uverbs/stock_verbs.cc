#include "emulator/kernel/uverbs/stock_verbs.h"

#include <atomic>

#include "emulator/check/checker.h"
#include "emulator/kernel/entry.h"
#include "emulator/memory/fault_guard.h"
#include "kabi/ibv_context.h"

namespace urxe::kernel::uverbs {
namespace {

using Head = kabi::ContextHead;
using Ring = process::Engine::Doorbells::Ring;

std::atomic<process::Process*> lender;
std::atomic<Head::PollCq> stock_poll_cq;
std::atomic<Head::ReqNotifyCq> stock_req_notify_cq;
std::atomic<Head::PostSend> stock_post_send;

int WrappedPollCq(void* cq, int entries, void* completions) {
  if (const int found = stock_poll_cq.load()(cq, entries, completions)) return found;
  Enter([] { lender.load()->GetShards().Poll(0); });
  return stock_poll_cq.load()(cq, entries, completions);
}

void TellEngine(void* queue, Ring ring) {
  Enter([&] {
    process::Process& process = *lender;
    const process::ProcessLock::Held held(process.Lock());
    if (process::Engine* engine = process.GetShards().First())
      engine->OnRing(reinterpret_cast<uintptr_t>(queue), ring);
  });
}

int WrappedReqNotifyCq(void* cq, int solicited_only) {
  memory::UnblockFaults();
  const int error = stock_req_notify_cq.load()(cq, solicited_only);
  TellEngine(cq, Ring::kDone);
  return error;
}

int WrappedPostSend(void* qp, void* requests, void* refused) {
  memory::UnblockFaults();
  // The checker needs to know who posts, so the engine's thread must not get there first.
  const bool checked = check::Checker::OfProcess() != nullptr;
  if (checked) TellEngine(qp, Ring::kToCome);
  const int error = stock_post_send.load()(qp, requests, refused);
  if (checked) TellEngine(qp, Ring::kDone);
  return error;
}

template <typename Verb>
void Wrap(uintptr_t slot, Verb found, std::atomic<Verb>& stock, Verb wrapper) {
  Verb first = nullptr;
  // A second copy of the provider, as dlmopen makes, is left alone.
  if (found != nullptr && (stock.compare_exchange_strong(first, found) || first == found))
    std::ignore = memory::StoreCut({slot, sizeof(wrapper)}, wrapper);
}

}  // namespace

void WrapStockVerbs(const Call& call, uintptr_t cq) {
  const uintptr_t context = memory::LoadStruct<uintptr_t>(cq).value_or(0);
  const auto head = memory::LoadStruct<Head>(context);
  if (!head || head->cmd_fd != call.fd) return;
  lender = &call.session.process;
  Wrap(context + offsetof(Head, poll_cq), head->poll_cq, stock_poll_cq, WrappedPollCq);
  // The rxe provider rings by a call.
  if (!call.session.vendor) return;
  // The record holds only the latest arming.
  Wrap(context + offsetof(Head, req_notify_cq), head->req_notify_cq, stock_req_notify_cq,
       WrappedReqNotifyCq);
  Wrap(context + offsetof(Head, post_send), head->post_send, stock_post_send, WrappedPostSend);
}

}  // namespace urxe::kernel::uverbs
