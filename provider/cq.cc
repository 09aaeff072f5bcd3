#include "provider/cq.h"

#include <pthread.h>

#include <mutex>

#include "provider/command.h"
#include "provider/context.h"
#include "provider/queue.h"

namespace urxe::provider {
namespace {

static_assert(sizeof(ibv_wc) == sizeof(ib_uverbs_wc));
static_assert(offsetof(ibv_wc, dlid_path_bits) == offsetof(ib_uverbs_wc, dlid_path_bits));
static_assert(offsetof(ibv_cq, comp_events_completed) ==
              offsetof(kabi::ExtendedCqHead, comp_events_completed));
static_assert(offsetof(ibv_cq_ex, start_poll) == offsetof(kabi::ExtendedCqHead, start_poll));

struct Cq {
  ibv_cq_ex ex;  // Starts with an ibv_cq.
  kabi::CqCookie* cookie;
  RingLoan ring;
  // Between ibv_start_poll and ibv_end_poll.
  std::mutex polling;
  kabi::TimedCompletion current;
};

Cq& Of(void* cq) { return *static_cast<Cq*>(cq); }

int NextPoll(ibv_cq_ex* ex) {
  Cq& cq = Of(ex);
  if (const int error = CheckAlive(*ex, cq.cookie)) return error;
  if (DataPath().poll_timed(cq.cookie, &cq.current, 1) == 0) return ENOENT;
  ex->wr_id = cq.current.completion.wr_id;
  ex->status = static_cast<ibv_wc_status>(cq.current.completion.status);
  return 0;
}

int StartPoll(ibv_cq_ex* ex, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
  Of(ex).polling.lock();
  const int error = NextPoll(ex);
  if (error != 0) Of(ex).polling.unlock();
  return error;
}

template <typename Value, auto kField>
Value Read(ibv_cq_ex* ex) {
  return static_cast<Value>(Of(ex).current.completion.*kField);
}

void InstallReaders(ibv_cq_ex& ex) {
  using Wc = ib_uverbs_wc;
  ex.start_poll = StartPoll;
  ex.next_poll = NextPoll;
  ex.end_poll = [](ibv_cq_ex* cq) { Of(cq).polling.unlock(); };
  ex.read_opcode = Read<ibv_wc_opcode, &Wc::opcode>;
  ex.read_vendor_err = Read<uint32_t, &Wc::vendor_err>;
  ex.read_byte_len = Read<uint32_t, &Wc::byte_len>;
  ex.read_imm_data = [](ibv_cq_ex* cq) { return Of(cq).current.completion.ex.imm_data; };
  ex.read_qp_num = Read<uint32_t, &Wc::qp_num>;
  ex.read_src_qp = Read<uint32_t, &Wc::src_qp>;
  ex.read_wc_flags = Read<unsigned, &Wc::wc_flags>;
  ex.read_slid = Read<uint32_t, &Wc::slid>;
  ex.read_sl = Read<uint8_t, &Wc::sl>;
  ex.read_dlid_path_bits = Read<uint8_t, &Wc::dlid_path_bits>;
  ex.read_completion_ts = [](ibv_cq_ex* cq) { return Of(cq).current.device_clock; };
  ex.read_completion_wallclock_ns = [](ibv_cq_ex* cq) { return Of(cq).current.wall_clock; };
}

int DestroyHandle(const ibv_context* context, uint32_t handle, ib_uverbs_destroy_cq_resp& reported,
                  uint32_t flags = 0) {
  return Execute(context, IB_USER_VERBS_CMD_DESTROY_CQ | flags,
                 ib_uverbs_destroy_cq{.cq_handle = handle}, reported);
}

ibv_cq_ex* Create(ibv_context* context, const ibv_cq_init_attr_ex& attributes, bool extended) {
  auto cq = Allocate<Cq>();
  if (!cq) return nullptr;
  const uint32_t flags =
      (attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? attributes.flags : 0;
  const ib_uverbs_ex_create_cq request{
      .user_handle = reinterpret_cast<uintptr_t>(cq.get()),
      .cqe = attributes.cqe,
      .comp_vector = attributes.comp_vector,
      .comp_channel = attributes.channel != nullptr ? attributes.channel->fd : -1,
      .flags = flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED,  // Only a hint, to the provider.
  };
  ibv_pd* parent =
      (attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0 ? attributes.parent_domain : nullptr;
  struct {
    ib_uverbs_ex_create_cq_resp core;
    kabi::QueueResponse<kabi::CqCookie> driver;
  } response{};
  ib_uverbs_destroy_cq_resp reported{};
  const auto create = [&](uintptr_t ring, uint32_t inner) {
    return ExecuteExtended(context, IB_USER_VERBS_EX_CMD_CREATE_CQ | inner, request, response,
                           sizeof(response.core),
                           kabi::CreateCqCommand{{ring, context->async_fd, attributes.comp_mask},
                                                 attributes.wc_flags,
                                                 HandleOf(parent),
                                                 extended ? 1U : 0U});
  };
  if (cq->ring.Make(parent, kabi::kCqResource, response.driver, create, [&](uint32_t inner) {
        DestroyHandle(context, response.core.base.cq_handle, reported, inner);
      }) != 0)
    return nullptr;

  cq->ex.handle = response.core.base.cq_handle;
  cq->ex.cqe = static_cast<int>(response.core.base.cqe);
  cq->cookie = response.driver.cookie;
  InstallReaders(cq->ex);
  return &cq.release()->ex;
}

}  // namespace

ibv_cq* CreateCq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) {
  return ibv_cq_ex_to_cq(Create(context,
                                {.cqe = static_cast<uint32_t>(entries),
                                 .channel = channel,
                                 .comp_vector = static_cast<uint32_t>(vector)},
                                /*extended=*/false));
}

ibv_cq_ex* CreateCqEx(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  return Create(context, *attributes, /*extended=*/true);
}

int ResizeCq(ibv_cq* cq, int entries) {
  ib_uverbs_resize_cq_resp response{};
  const ib_uverbs_resize_cq request{.cq_handle = cq->handle, .cqe = static_cast<uint32_t>(entries)};
  if (const int error = Execute(cq->context, IB_USER_VERBS_CMD_RESIZE_CQ, request, response))
    return error;
  cq->cqe = static_cast<int>(response.cqe);
  return 0;
}

int ModifyCq(ibv_cq* cq, ibv_modify_cq_attr* attributes) {
  const ib_uverbs_ex_modify_cq request{
      .cq_handle = cq->handle,
      .attr_mask = attributes->attr_mask,
      .attr = {attributes->moderate.cq_count, attributes->moderate.cq_period}};
  const ib_uverbs_cmd_hdr header{IB_USER_VERBS_EX_CMD_MODIFY_CQ | IB_USER_VERBS_CMD_FLAG_EXTENDED,
                                 sizeof(request) / 8};
  return Concatenation(header, ib_uverbs_ex_cmd_hdr{}, request).WriteTo(cq->context);
}

int DestroyCq(ibv_cq* cq) {
  ib_uverbs_destroy_cq_resp reported{};
  if (const int error = DestroyHandle(cq->context, cq->handle, reported)) return error;
  AwaitAcknowledgements(*cq, [&] {
    return cq->comp_events_completed == reported.comp_events_reported &&
           cq->async_events_completed == reported.async_events_reported;
  });
  Of(cq).cookie = nullptr;
  Of(cq).ring.Return();
  Retire(&Of(cq));
  return 0;
}

int PollCq(ibv_cq* cq, int capacity, ibv_wc* completions) {
  if (const int error = CheckAlive(*cq, Of(cq).cookie)) return -error;
  if (capacity <= 0) return 0;
  return static_cast<int>(
      DataPath().poll_cq(Of(cq).cookie, reinterpret_cast<ib_uverbs_wc*>(completions), capacity));
}

int ReqNotifyCq(ibv_cq* cq, int solicited_only) {
  return Execute(cq->context, IB_USER_VERBS_CMD_REQ_NOTIFY_CQ,
                 ib_uverbs_req_notify_cq{cq->handle, solicited_only != 0 ? 1U : 0U});
}

}  // namespace urxe::provider
