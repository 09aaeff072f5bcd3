#include "emulator/kernel/uverbs/data_path.h"

#include "emulator/kernel/entry.h"
#include "emulator/verbs/queue_pair.h"

namespace urxe::kernel {
namespace {

kabi::Posted NonePosted(int error) { return {error, 0}; }

kabi::Posted PostSend(kabi::QpCookie* qp, const kabi::SendRequest* requests, uint32_t count,
                      kabi::PostApi api, kabi::ListPart part) {
  return Enter(NonePosted, [&] {
    return static_cast<verbs::QueuePair*>(qp)->PostSend({requests, count}, api, part);
  });
}

kabi::Posted PostReceive(kabi::QpCookie* qp, const kabi::ReceiveRequest* requests, uint32_t count,
                         kabi::ListPart part) {
  return Enter(NonePosted, [&] {
    return static_cast<verbs::QueuePair*>(qp)->PostReceive({requests, count}, part);
  });
}

kabi::Posted PostSrqReceive(kabi::SrqCookie* srq, const kabi::ReceiveRequest* requests,
                            uint32_t count, kabi::ListPart part) {
  return Enter(NonePosted, [&] {
    return static_cast<verbs::SharedReceiveQueue*>(srq)->Post({requests, count}, part);
  });
}

template <typename Completion>
uint32_t PollCq(kabi::CqCookie* cq, Completion* completions, uint32_t capacity) {
  return Enter([&] {
    return static_cast<verbs::CompletionQueue*>(cq)->Poll(std::span(completions, capacity));
  });
}

bool IsChecked() { return check::Checker::OfProcess() != nullptr; }

uint16_t Here() {
  return Enter([] { return static_cast<uint16_t>(check::Here()); });
}

void UsedAfterClose(uint16_t closed) {
  Enter([&] { check::OnUsedAfterClose(check::StackId{closed}); });
}

}  // namespace

const kabi::DataPath kDataPath{
    PostSend,  PostReceive, PostSrqReceive, PollCq<ib_uverbs_wc>, PollCq<kabi::TimedCompletion>,
    IsChecked, Here,        UsedAfterClose};

}  // namespace urxe::kernel
