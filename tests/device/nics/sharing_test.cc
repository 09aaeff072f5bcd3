// What the processes of a host share: limits, XRC domains and dma-bufs.
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "tests/device/faults/ctl.h"

namespace urxe::test {
namespace {

TEST(LimitsTest, CountForTheHostUntilTheirProcessEnds) {
  On("--isolate --set max_cq=3", [](const Pd& pd) {
    const Cq own(pd.device(), 1);
    Child other([](Channel& parent) {
      const Cq first(Device(), 1);
      const Cq second(Device(), 1);
      EXPECT_EQ(CqError(Pd()), ENOMEM);
      parent.Meet();
      parent.Meet();
    });
    other.Meet();
    EXPECT_EQ(CqError(pd), ENOMEM);
    EXPECT_EQ(CqError(FullPd()), 0);

    other.Signal(SIGKILL);
    EXPECT_EQ(other.Wait(), SIGKILL);
    const Cq second(pd.device(), 1);
    const Cq third(pd.device(), 1);
    EXPECT_EQ(CqError(pd), ENOMEM);
  });
}

TEST(LimitsTest, AStoppedProcessHoldsUpNoOther) {
  On("--isolate --set max_cq=1", [](const Pd& pd) {
    const Cq only(pd.device(), 1);
    for (int round = 0; round < 20; ++round) {
      Child refused([](Channel& parent) {
        const Pd own;
        parent.Meet();
        while (CqError(own) == ENOMEM) {
        }
      });
      refused.Meet();
      refused.Signal(SIGSTOP);
      Child late([](Channel&) { EXPECT_EQ(CqError(Pd()), ENOMEM); });
      EXPECT_EQ(late.Wait(), 0);
      refused.Signal(SIGKILL);
      EXPECT_EQ(refused.Wait(), SIGKILL);
    }
  });
}

class OwnProviderTest : public testing::Test {
 protected:
  void SetUp() override {
    if (IsStockProvider()) GTEST_SKIP() << "the rxe provider has neither XRC nor dma-bufs";
  }
};

using SharedXrcTest = OwnProviderTest;

ibv_qp* OpenQp(const Xrcd& xrcd, uint32_t qpn) {
  ibv_qp_open_attr attributes = {
      .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
      .qp_num = qpn,
      .xrcd = xrcd.get(),
      .qp_type = IBV_QPT_XRC_RECV};
  return ibv_open_qp(xrcd.device().get(), &attributes);
}

void PostTo(const Srq& srq, const Slice& buffer) {
  std::vector<ibv_sge> sges = ToSges({buffer});
  ibv_recv_wr request = {.sg_list = sges.data(), .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  CheckError(ibv_post_srq_recv(srq.get(), &request, &refused), "ibv_post_srq_recv");
}

constexpr int kMessages = 20;
constexpr size_t kSize = 3000;

// A rank of MPI: it has an SRQ in the domain, and expects the messages whose seeds start at `seed`.
void Serve(Channel& parent, const Srq& srq, uint32_t seed) {
  const Region buffers(srq.pd(), Mapping(kMessages * kSize));
  const Region expected(srq.pd(), Mapping(kSize));
  for (int i = 0; i < kMessages; ++i) PostTo(srq, buffers.Part(i * kSize, kSize));
  parent.Put(srq.Number());
  parent.Put<Slice>(buffers);
  for (int i = 0; i < kMessages; ++i) {
    EXPECT_THAT(srq.cq().value().Next(), Succeeded(IBV_WC_RECV, kSize));
    expected.Fill(seed + i);
    EXPECT_TRUE(SameBytes(buffers.Part(i * kSize, kSize), expected));
  }
  parent.Meet();
}

void OneQpServesTwoProcesses(const Pd& pd) {
  const Fd file = TemporaryFile(1);
  const Xrcd kept(pd.device(), file.get());
  Child creator([&](Channel& parent) {
    const Srq srq(Xrcd(Device(), file.get(), 0));
    Endpoint receiver({.type = IBV_QPT_XRC_RECV, .srq = srq});
    parent.Connect(receiver);
    Serve(parent, srq, 100);
  });
  Child other([&](Channel& parent) { Serve(parent, Srq(Xrcd(Device(), file.get(), 0)), 200); });
  Endpoint sender({.type = IBV_QPT_XRC_SEND, .pd = pd});
  creator.Connect(sender);
  const std::array numbers{creator.Get<uint32_t>(), other.Get<uint32_t>()};
  creator.Get<Slice>();
  const auto of_other = other.Get<Slice>();

  const Region source = sender.Register(2 * kMessages * kSize);
  std::vector<Request> all;
  for (int i = 0; i < 2 * kMessages; ++i) {
    const Slice part = source.Part(i * kSize, kSize);
    part.Fill(100 * (i % 2 + 1) + i / 2);
    all.push_back({.opcode = IBV_WR_SEND, .local = {part}, .to = {.srq_number = numbers[i % 2]}});
  }
  // The SRQ also says whose memory is meant.
  const Region fetched = sender.Register(kSize);
  all.push_back({.opcode = IBV_WR_RDMA_READ,
                 .local = {fetched},
                 .remote = of_other,
                 .to = {.srq_number = numbers[1]}});
  sender.PostAll(all);
  for (size_t i = 0; i < all.size(); ++i) EXPECT_THAT(sender.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(fetched, source.Part(kSize, kSize)));
  for (Child* child : {&creator, &other}) {
    child->Meet();
    EXPECT_EQ(child->Wait(), 0);
  }
}

TEST_F(SharedXrcTest, OneQpServesTheSrqsOfTwoProcesses) {
  On("--isolate", OneQpServesTwoProcesses);
  On("--isolate --link shm", OneQpServesTwoProcesses);
  On("--isolate --fault drop=2%,duplicate=5%,reorder=5% --seed 1", OneQpServesTwoProcesses);
}

TEST_F(SharedXrcTest, DomainLastsWhileAnyProcessHasIt) {
  const Fd file = TemporaryFile(1);
  Child owner([&](Channel& parent) {
    const Xrcd xrcd(Device(), file.get());
    parent.Meet();
    parent.Meet();
  });
  owner.Meet();
  const Device device;
  EXPECT_EQ(CreationError(OpenXrcd(device, file.get(), O_CREAT | O_EXCL)), EINVAL);
  EXPECT_EQ(CreationError(OpenXrcd(device, file.get(), 0)), 0);
  owner.Signal(SIGKILL);
  EXPECT_EQ(owner.Wait(), SIGKILL);
  EXPECT_EQ(CreationError(OpenXrcd(device, file.get(), 0)), EAGAIN);
}

TEST_F(SharedXrcTest, QpOutlivesItsCreatorOnlyIfAnotherHasOpenedIt) {
  for (const bool opens : {true, false}) {
    const Fd file = TemporaryFile(1);
    Child creator([&](Channel& parent) {
      Endpoint receiver({.type = IBV_QPT_XRC_RECV, .srq = Srq(Xrcd(Device(), file.get()))});
      parent.Connect(receiver);
      parent.Meet();
    });
    Endpoint sender({.type = IBV_QPT_XRC_SEND, .timeout = 10, .retry_count = 0});
    creator.Connect(sender);
    const Xrcd xrcd(Device(), file.get(), 0);
    const Srq srq(xrcd);
    const uint32_t qpn = sender.Query().dest_qp_num;
    const Owned<ibv_qp> opened(opens ? CheckCreated(OpenQp(xrcd, qpn), "ibv_open_qp") : nullptr);
    creator.Signal(SIGKILL);
    EXPECT_EQ(creator.Wait(), SIGKILL);

    sender.Post({.opcode = IBV_WR_RDMA_WRITE, .to = {.srq_number = srq.Number()}});
    EXPECT_THAT(sender.NextCompletion(), HasStatus(opens ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR));
    EXPECT_EQ(CreationError(OpenQp(xrcd, qpn)), opens ? 0 : EINVAL);
  }
}

TEST_F(SharedXrcTest, NumberStaysTakenWhileAnotherProcessHasTheQp) {
  const Fd file = TemporaryFile(1);
  const Xrcd xrcd(Device(), file.get());
  const Options receiving = {.type = IBV_QPT_XRC_RECV, .srq = Srq(xrcd)};
  std::optional<Endpoint> first(receiving);
  const uint32_t qpn = first->qp()->qp_num;
  Child holder([&](Channel& parent) {
    const Xrcd same(Device(), file.get(), 0);
    const Owned<ibv_qp> opened(CheckCreated(OpenQp(same, qpn), "ibv_open_qp"));
    parent.Meet();
    parent.Meet();
  });
  holder.Meet();
  first.reset();
  // More than a process's range of numbers.
  for (int i = 0; i < 20000; ++i) ASSERT_NE(Endpoint(receiving).qp()->qp_num, qpn);
  holder.Meet();
  EXPECT_EQ(holder.Wait(), 0);
}

TEST_F(SharedXrcTest, ErrorInOneProcessReachesTheOther) {
  const Fd file = TemporaryFile(1);
  Child creator([&](Channel& parent) {
    Endpoint receiver({.type = IBV_QPT_XRC_RECV, .srq = Srq(Xrcd(Device(), file.get()))});
    parent.Connect(receiver);
    ibv_async_event event = receiver.device().NextEvent();
    if (event.event_type == IBV_EVENT_COMM_EST) event = receiver.device().NextEvent();
    EXPECT_THAT(event, IsEvent(IBV_EVENT_QP_ACCESS_ERR, receiver));
    EXPECT_EQ(receiver.State(), IBV_QPS_ERR);
  });
  Endpoint sender({.type = IBV_QPT_XRC_SEND});
  creator.Connect(sender);
  const Srq srq(Xrcd(Device(), file.get(), 0));
  const Region local = sender.Register(8);
  sender.Post({.opcode = IBV_WR_RDMA_WRITE,
               .local = {local},
               .remote = local.WithBadKey(),
               .to = {.srq_number = srq.Number()}});
  EXPECT_THAT(sender.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(creator.Wait(), 0);
}

using DmaBufTest = OwnProviderTest;

Fd GpuMemory(size_t size) {
  Fd memory(memfd_create("gpu", 0));
  Check(ftruncate(memory.get(), static_cast<off_t>(size)) == 0, "ftruncate");
  return memory;
}

TEST_F(DmaBufTest, IsReachedAtItsIovaAfterItsDescriptorIsClosed) {
  constexpr uint64_t kIova = 0x7000'0000'0010;
  auto [client, server] = ConnectedPair();
  Fd memory = GpuMemory(4 * kPage);
  const Mapping seen(memory, 4 * kPage);
  const Owned<ibv_mr> mr(CheckCreated(ibv_reg_dmabuf_mr(server.pd().get(), kPage + 0x10, 2 * kPage,
                                                        kIova, memory.get(), kReadWrite),
                                      "dma-buf"));
  memory = Fd();
  const Slice target{seen.data() + kPage + 0x10, kIova, 2 * kPage, mr->lkey, mr->rkey};
  const Region source = client.RegisterFilled(2 * kPage);
  client.Write(source, target);
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(target, source));

  const Region back = client.Register(2 * kPage);
  client.Receive(back);
  server.Send(target);
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RECV, 2 * kPage));
  EXPECT_TRUE(SameBytes(back, source));
  client.Write(source.Part(0, 1), target.Part(2 * kPage, 1));
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(DmaBufTest, IsRefusedAsOnLinux) {
  const auto error_of = [](const Pd& pd, int fd, uint64_t offset = 0, uint64_t iova = 0,
                           int access = kReadWrite) {
    return CreationError(ibv_reg_dmabuf_mr(pd.get(), offset, kPage, iova, fd, access));
  };
  On("", [&](const Pd& pd) {
    const Fd memory = GpuMemory(2 * kPage);
    EXPECT_EQ(error_of(pd, memory.get(), 8, 8), 0);
    EXPECT_EQ(error_of(pd, memory.get(), 8, 0), EINVAL);
    EXPECT_EQ(error_of(pd, memory.get(), kPage + 8, 8), EINVAL);
    EXPECT_EQ(error_of(pd, memory.get(), 0, 0, kReadWrite | IBV_ACCESS_MW_BIND), EINVAL);
    EXPECT_EQ(error_of(pd, -1), EBADF);
    EXPECT_EQ(error_of(pd, pd.device().get()->async_fd), EINVAL);
  });
  On("--without dmabuf",
     [&](const Pd& pd) { EXPECT_EQ(error_of(pd, GpuMemory(kPage).get()), EOPNOTSUPP); });
}

}  // namespace
}  // namespace urxe::test
