#include "emulator/kernel/mlx5/driver.h"

#include <bit>

#include "emulator/kernel/mlx5/work_queues.h"
#include "emulator/kernel/uverbs/call.h"
#include "emulator/verbs/checks.h"

namespace urxe::kernel::mlx5 {
namespace {

using uverbs::Call;

constexpr uint32_t kBlueFlameSize = 512;

// The offset of a page in the uverbs descriptor has a command above its index.
constexpr size_t kPagesOfCommand = 256;
off_t OffsetOf(size_t command, size_t index = 0) {
  return static_cast<off_t>((command * kPagesOfCommand + index) * PageSize());
}

size_t PagesFor(uint64_t length) { return (length + PageSize() - 1) / PageSize(); }

// Linux pins a queue and its record, so they must be there.
Result<> CheckMemory(memory::UserRange queue, uintptr_t record) {
  if (record % sizeof(uint64_t) != 0) return Refuse(EINVAL, "the doorbell record is not aligned");
  if ((queue.size != 0 && !memory::FaultIn(queue, /*writable=*/true)) ||
      !memory::FaultIn({record, sizeof(uint64_t)}, /*writable=*/true))
    return Refuse(EFAULT, "the queue's buffer or its doorbell record cannot be written");
  return {};
}

Result<CqeRing::Buffer> CqBuffer(uintptr_t start, uint32_t cqe, uint32_t entry_size) {
  if (entry_size != 64 && entry_size != 128)
    return Refuse(EINVAL, "a CQE has 64 or 128 bytes, not {}", entry_size);
  if (cqe >= 1U << 24) return Refuse(EINVAL, "cqe {} is too large", cqe);
  return CqeRing::Buffer{start, std::bit_ceil(cqe + 1), entry_size};
}

memory::UserRange RangeOf(const CqeRing::Buffer& buffer) {
  return {buffer.start, size_t{buffer.entries} * buffer.entry_size};
}

// Turns a timestamp into the time of day. It is never renewed, so precision is traded for range:
// at 156 MHz, a millionth for three days.
mlx5_ib_clock_info ClockInfo(uint64_t kilohertz) {
  constexpr uint32_t kShift = 16;
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  const std::chrono::nanoseconds today = std::chrono::system_clock::now().time_since_epoch();
  return {.nsec = static_cast<uint64_t>(today.count()),
          .cycles = kabi::Ticks(now.count(), kilohertz),
          .mult = static_cast<uint32_t>((uint64_t{1'000'000} << kShift) /
                                        std::max<uint64_t>(kilohertz, 1)),
          .shift = kShift,
          .mask = UINT64_MAX};
}

class Driver final : public uverbs::VendorDriver {
 public:
  explicit Driver(Doorbells& doorbells) : doorbells_(doorbells) {}

  Result<> Greet(Call& call) override {
    const auto request = memory::Padded<mlx5_ib_alloc_ucontext_req_v2>(call.driver_request);
    // The provider then asks again.
    call.expects_refusal = (request.flags & MLX5_IB_ALLOC_UCTX_DEVX) != 0;
    if (call.expects_refusal) return Refuse(EOPNOTSUPP, "the device lacks DEVX");
    if ((request.lib_caps & MLX5_LIB_CAP_DYN_UAR) == 0)
      return Refuse(EINVAL, "the run is for the mlx5 provider of rdma-core 29 or later");
    if (!page_) {
      auto page = doorbells_.Watch(call.fd, static_cast<off_t>(DoorbellOffset()));
      if (!page) return Pass(page);
      const mlx5_ib_clock_info clock = ClockInfo(call.session.device.GetProfile().hca_core_clock);
      if (pwrite(call.fd, &clock, sizeof(clock), OffsetOf(MLX5_IB_MMAP_CLOCK_INFO)) < 0)
        return Cannot("write the clock's page");
      page_ = std::move(*page);
      check::NameRequestsByWqe();
    }
    return Describe(call);
  }

  // With no registers here, the provider allocates UARs as it needs them.
  Result<> Describe(Call& call) override {
    const Profile& profile = call.session.device.GetProfile();
    return call.RespondAsDriver(mlx5_ib_alloc_ucontext_resp{
        .qp_tab_size = 1 << 18,
        .bf_reg_size = kBlueFlameSize,
        .cache_line_size = 64,
        .max_sq_desc_sz = kabi::mlx5::kLargestSendWqe,
        .max_rq_desc_sz = kabi::mlx5::kLargestReceiveWqe,
        .max_send_wqebb = profile.max_qp_wr,
        .max_recv_wr = profile.max_qp_wr,
        .max_srq_recv_wr = profile.max_srq_wr + 1,
        .num_ports = static_cast<uint16_t>(profile.phys_port_cnt),
        .response_length = static_cast<uint32_t>(
            std::min(call.driver_response.size, sizeof(mlx5_ib_alloc_ucontext_resp))),
        .cqe_version = 1,
        .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
        .clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
        .log_uar_size = static_cast<uint32_t>(std::countr_zero(PageSize())),
        .num_uars_per_page = 1});
  }

  Result<> AnnouncePd(Call& call, uint32_t handle) override {
    return call.RespondAsDriver(mlx5_ib_alloc_pd_resp{handle});
  }

  Result<MemoryPlace> AllocateMemory(Call& call, uint64_t length, uint32_t log_alignment) override {
    std::erase_if(memories_, [](const auto& each) { return each.second.object.expired(); });
    uint16_t page = 0;
    for (const auto& [first, taken] : memories_) {
      if (page + PagesFor(length) > first) page = first + PagesFor(taken.place.length);
    }
    const auto map = [&](size_t size) -> Result<Mapping> {
      if (page + PagesFor(size) > kPagesOfCommand)
        return Refuse(ENOMEM, "a context's device memory has at most {} pages under mlx5",
                      kPagesOfCommand);
      return Mapping::Shared(call.fd, OffsetOf(MLX5_IB_MMAP_DEVICE_MEM, page), size)
          .map([](Mapping pages) {
            std::ranges::fill(pages.Bytes(), std::byte{0});
            return pages;
          });
    };
    return call.Context()
        .AllocateDeviceMemory(length, log_alignment, map)
        .map([&](uint32_t handle) {
          memories_[page] = {*call.Context().Objects().Get<verbs::DeviceMemory>(handle),
                             {handle, page, length}};
          return memories_[page].place;
        });
  }

  MemoryPlace PlaceOf(uint32_t handle) const override {
    return std::ranges::find_if(memories_,
                                [&](const auto& each) {
                                  return each.second.place.handle == handle &&
                                         !each.second.object.expired();
                                })
        ->second.place;
  }

  // After all others, so that it can be cut off alone.
  uint64_t DoorbellOffset() const override { return OffsetOf(MLX5_IB_MMAP_DEVICE_MEM + 1); }

  Result<> CheckCq(const Call& call, uint32_t entries) override {
    const auto command = memory::Padded<mlx5_ib_create_cq>(call.driver_request);
    if (command.cqe_comp_en != 0 || (command.flags & ~MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) != 0)
      return Refuse(EOPNOTSUPP, "the device lacks compressed, padded and real-time CQEs");
    return CheckOwned()
        .and_then([&] { return CqBuffer(command.buf_addr, entries, command.cqe_size); })
        .and_then([&](const CqeRing::Buffer& buffer) {
          return CheckMemory(RangeOf(buffer), command.db_addr);
        });
  }

  Result<> AdoptCq(Call& call, verbs::Created<verbs::CompletionQueue> created,
                   uintptr_t user_handle) override {
    const auto command = memory::Padded<mlx5_ib_create_cq>(call.driver_request);
    verbs::CompletionQueue& cq = *created.object;
    const CqeRing::Buffer buffer{command.buf_addr, std::bit_ceil(cq.Capacity() + 1),
                                 command.cqe_size};
    cq.Follow(std::make_unique<CqeRing>(doorbells_, cq, user_handle, call.session.device, buffer,
                                        command.db_addr));
    return call.RespondAsDriver(mlx5_ib_create_cq_resp{created.handle});
  }

  Result<> ResizeCq(Call& call, verbs::CompletionQueue& cq, uint32_t entries) override {
    const auto command = memory::Padded<mlx5_ib_resize_cq>(call.driver_request);
    // The adapter would have seen by now what was posted.
    doorbells_.Answer();
    return CqBuffer(command.buf_addr, entries, command.cqe_size)
        .and_then([&](const CqeRing::Buffer& buffer) {
          verbs::RingBacking heap;
          return cq.Resize(entries, heap).map([&] {
            static_cast<CqeRing*>(cq.Program())->MoveTo(buffer);
          });
        });
  }

  Result<> PrepareSrq(const Call& call, ib_uverbs_create_xsrq& request) override {
    const auto command = memory::Padded<mlx5_ib_create_srq>(call.driver_request);
    if (command.flags != 0) return Refuse(EOPNOTSUPP, "the device lacks signatures of WQEs");
    return verbs::All({CheckOwned(),
                       verbs::AtMost("max_sge", request.max_sge,
                                     kabi::mlx5::kLargestReceiveWqe / kabi::mlx5::kSegment - 1),
                       verbs::AtMost("max_wr", request.max_wr, INT16_MAX)})
        .and_then([&] {
          const uint32_t wqe_size = SharedWorkQueue::WqeSize(request.max_sge);
          request.max_sge = wqe_size / kabi::mlx5::kSegment - 1;
          request.max_wr = std::bit_ceil(request.max_wr + 1) - 1;
          return CheckMemory({command.buf_addr, size_t{request.max_wr + 1} * wqe_size},
                             command.db_addr);
        });
  }

  Result<> AdoptSrq(Call& call, verbs::SharedReceiveQueue& srq) override {
    srq.Follow(std::make_unique<SharedWorkQueue>(
        srq, memory::Padded<mlx5_ib_create_srq>(call.driver_request)));
    return call.RespondAsDriver(mlx5_ib_create_srq_resp{srq.Number()});
  }

  Result<verbs::QpCapacities> PrepareQp(const Call& call, kabi::QpType type) override {
    const auto command = memory::Padded<mlx5_ib_create_qp>(call.driver_request);
    constexpr uint32_t kKnown =
        MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX;
    if ((command.flags & (MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)) != 0)
      return Refuse(EOPNOTSUPP, "the device lacks DC");
    if ((command.flags & ~kKnown) != 0)
      return Refuse(EOPNOTSUPP, "the device lacks mlx5's QP flags {:#x}", command.flags & ~kKnown);
    // Its queues have buffers of their own.
    if (type == kabi::QpType::kRawPacket)
      return Refuse(EOPNOTSUPP, "the device lacks raw packet QPs");
    const auto fits = [](uint32_t count) {
      return count == 0 || (std::has_single_bit(count) && count <= 1U << 15);
    };
    const uint64_t receive_size =
        command.rq_wqe_count != 0 ? uint64_t{1} << std::min(command.rq_wqe_shift, 31U) : 0;
    if (!fits(command.sq_wqe_count) || !fits(command.rq_wqe_count) ||
        receive_size > kabi::mlx5::kLargestReceiveWqe || receive_size % kabi::mlx5::kSegment != 0)
      return Refuse(EINVAL, "its queues have no size that the device takes");
    const size_t size =
        command.rq_wqe_count * receive_size + size_t{command.sq_wqe_count} * kabi::mlx5::kBlock;
    return CheckOwned()
        .and_then([&] {
          return size != 0 ? CheckMemory({command.buf_addr, size}, command.db_addr) : Result<>();
        })
        .map([&] {
          return verbs::QpCapacities{std::min(command.sq_wqe_count, WorkQueues::kMostFetched),
                                     command.rq_wqe_count, kMostSges,
                                     static_cast<uint32_t>(receive_size / kabi::mlx5::kSegment), 0};
        });
  }

  Result<> AdoptQp(Call& call, verbs::QueuePair& qp, uintptr_t user_handle) override {
    if (qp.Type() != kabi::QpType::kXrcReceive) {
      qp.Follow(
          std::make_unique<WorkQueues>(doorbells_, qp, user_handle, call.session.device,
                                       memory::Padded<mlx5_ib_create_qp>(call.driver_request)));
    }
    call.session.process.GetShards().First()->Watch(doorbells_);
    return call.RespondAsDriver(mlx5_ib_create_qp_resp{});
  }

 private:
  struct Memory {
    std::weak_ptr<verbs::DeviceMemory> object;
    MemoryPlace place;
  };

  Result<> CheckOwned() const {
    if (page_->IsWatched()) return {};
    return Refuse(EINVAL, "the context's doorbells stayed with the process that forked this one");
  }

  Doorbells& doorbells_;
  std::unique_ptr<Doorbells::Page> page_;
  std::map<uint16_t, Memory> memories_;  // By their first page.
};

}  // namespace

std::unique_ptr<uverbs::VendorDriver> NewDriver(Doorbells& doorbells) {
  return std::make_unique<Driver>(doorbells);
}

}  // namespace urxe::kernel::mlx5
