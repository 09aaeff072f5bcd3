// Programs that use mlx5dv, and write their own WQEs.
#include <endian.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <functional>
#include <thread>

#include <infiniband/mlx5dv.h>

#include "tests/harness/harness.h"

namespace urxe::test::direct {
namespace {

using testing::HasSubstr;

struct WriteWqe {
  mlx5_wqe_ctrl_seg control;
  mlx5_wqe_raddr_seg remote;
  mlx5_wqe_data_seg data;
};

// A connected pair whose client calls no verb to post or to poll.
class Direct : public testing::Test {
 protected:
  Direct() {
    mlx5dv_obj objects = {.qp = {client_.qp(), &qp_}, .cq = {client_.cq().get(), &cq_}};
    CheckError(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ), "mlx5dv_init_obj");
  }

  WriteWqe Write(uint8_t opcode = MLX5_OPCODE_RDMA_WRITE, uint8_t segments = 3) const {
    WriteWqe wqe = {.remote = {htobe64(target_.address), htobe32(target_.rkey)}};
    mlx5dv_set_ctrl_seg(&wqe.control, posted_, opcode, 0, client_.qp()->qp_num,
                        MLX5_WQE_CTRL_CQ_UPDATE, segments, 0, 0);
    mlx5dv_set_data_seg(&wqe.data, source_.size, source_.lkey, source_.address);
    return wqe;
  }

  void Post(const WriteWqe& wqe) {
    std::memcpy(static_cast<char*>(qp_.sq.buf) + size_t{posted_ % qp_.sq.wqe_cnt} * qp_.sq.stride,
                &wqe, sizeof(wqe));
    std::atomic_ref(qp_.dbrec[MLX5_SND_DBR]) = htobe32(++posted_);
    uint64_t first_word = 0;
    std::memcpy(&first_word, &wqe, sizeof(first_word));
    std::atomic_ref(*static_cast<uint64_t*>(qp_.bf.reg)) = first_word;
  }

  // Returns the next CQE's syndrome, or 0 after a success.
  int Complete() {
    auto& cqe = static_cast<mlx5_cqe64*>(cq_.buf)[polled_ % cq_.cqe_cnt];
    const auto arrived = [&] {
      const uint8_t last = std::atomic_ref(cqe.op_own);
      return last >> 4 != MLX5_CQE_INVALID && (last & 1) == (polled_ / cq_.cqe_cnt & 1);
    };
    if (!Eventually(arrived)) return -1;
    EXPECT_EQ(be16toh(cqe.wqe_counter), polled_);
    const int syndrome = mlx5dv_get_cqe_opcode(&cqe) == MLX5_CQE_REQ
                             ? 0
                             : reinterpret_cast<mlx5_err_cqe&>(cqe).syndrome;
    std::atomic_ref(cq_.dbrec[0]) = htobe32(++polled_);
    return syndrome;
  }

  void ExpectMalformed(const WriteWqe& wqe, const std::string& cause) {
    const CapturedStderr explained;
    Post(wqe);
    EXPECT_EQ(Complete(), MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    EXPECT_THAT(explained.Text(), HasSubstr(cause));
    EXPECT_TRUE(target_.IsZero());
  }

  Pair pair_ = ConnectedPair();
  Endpoint& client_ = pair_.client;
  const Region source_ = client_.RegisterFilled(kPage);
  const Region target_ = pair_.server.Register(kPage);
  mlx5dv_qp qp_{};
  mlx5dv_cq cq_{};
  uint16_t posted_ = 0;
  uint16_t polled_ = 0;
};

TEST_F(Direct, BothRingsWrapAround) {
  for (uint32_t i = 0; i < 2 * std::max(qp_.sq.wqe_cnt, cq_.cqe_cnt) + 1; ++i) {
    source_.Fill(i + 1);
    Post(Write());
    ASSERT_EQ(Complete(), 0);
    ASSERT_TRUE(SameBytes(target_, source_));
  }
}

TEST_F(Direct, ANopCompletesAfterWhatPrecedesIt) {
  Post(Write());
  Post(Write(MLX5_OPCODE_NOP, 1));
  EXPECT_EQ(Complete(), 0);
  EXPECT_EQ(Complete(), 0);
  EXPECT_TRUE(SameBytes(target_, source_));
}

TEST_F(Direct, AnUnknownOpcodeIsMalformed) { ExpectMalformed(Write(0x7f), "opcode 0x7f"); }

TEST_F(Direct, NoSegmentsAreMalformed) {
  ExpectMalformed(Write(MLX5_OPCODE_RDMA_WRITE, 0), "ds is 0");
}

TEST_F(Direct, TooFewSegmentsAreMalformed) {
  ExpectMalformed(Write(MLX5_OPCODE_RDMA_WRITE, 1), "no room for its remote address");
}

TEST_F(Direct, InlineDataBeyondTheWqeIsMalformed) {
  WriteWqe wqe = Write();
  wqe.data.byte_count = htobe32(MLX5_INLINE_SEG | 13);
  ExpectMalformed(wqe, "no room for its inline byte_count");
}

TEST_F(Direct, AWrongIndexIsMalformed) {
  WriteWqe wqe = Write();
  wqe.control.opmod_idx_opcode |= htobe32(77 << 8);
  ExpectMalformed(wqe, "wqe_index is 77");
}

TEST_F(Direct, BytesOutsideTheMrStayUntouched) {
  WriteWqe wqe = Write();
  wqe.data.addr = htobe64(source_.address + 1);
  Post(wqe);
  Post(Write());
  EXPECT_EQ(Complete(), MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
  EXPECT_EQ(Complete(), MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
  EXPECT_TRUE(target_.IsZero());
}

TEST_F(Direct, AShortMessageTravelsInItsCqe) {
  const Slice message = source_.Part(0, 32);
  const Region buffer = client_.Register(kPage);
  const Region sent = pair_.server.Register(kPage);
  std::memcpy(sent.data, message.data, message.size);
  client_.Receive(buffer);
  pair_.server.Send(sent.Part(0, message.size));
  ASSERT_THAT(pair_.server.NextCompletion(), Succeeded());

  EXPECT_TRUE(buffer.IsZero());
  EXPECT_EQ(std::memcmp(cq_.buf, message.data, message.size), 0);
  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RECV, message.size));
  EXPECT_TRUE(SameBytes(buffer.Part(0, message.size), message));
}

// Whether no thread but this one has run for a while.
bool OthersAreIdle() {
  const auto switches = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    const auto micros = [](const rusage& usage) {
      return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 + usage.ru_utime.tv_usec +
             usage.ru_stime.tv_usec;
    };
    return std::pair(all.ru_nvcsw - own.ru_nvcsw, (micros(all) - micros(own)) / 10'000);
  };
  const auto before = switches();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return switches() == before;
}

sigjmp_buf after_fault;

TEST_F(Direct, ADoorbellWakesAnIdleDeviceAndSparesTheProgramsHandlers) {
  for (const int signal : {SIGSEGV, SIGBUS})
    std::signal(signal, [](int number) { siglongjmp(after_fault, number); });
  const Fd file = TemporaryFile(kPage);
  const Mapping beyond(file, 2 * kPage);
  const Mapping closed(kPage);
  closed.Protect(PROT_NONE);
  const auto signal_of = [](const auto& action) {
    const int signal = sigsetjmp(after_fault, 1);
    if (signal == 0) action();
    return signal;
  };
  const auto touch = [](uint8_t* byte) { return [byte] { std::atomic_ref(*byte).store(1); }; };

  ASSERT_TRUE(Eventually(OthersAreIdle));
  EXPECT_EQ(signal_of([&] { Post(Write()); }), 0);
  EXPECT_EQ(Complete(), 0);
  EXPECT_EQ(signal_of(touch(closed.data())), SIGSEGV);
  EXPECT_EQ(signal_of(touch(beyond.data() + kPage)), SIGBUS);
  for (const int signal : {SIGSEGV, SIGBUS}) std::signal(signal, SIG_DFL);
}

TEST_F(Direct, AThreadThatBlocksEverySignalCanRing) {
  ASSERT_TRUE(Eventually(OthersAreIdle));
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    Post(Write());
  }).join();
  EXPECT_EQ(Complete(), 0);
}

TEST_F(Direct, AHandlerThatBlocksEverySignalCanRing) {
  static std::function<void()> ring;
  ring = [&] { Post(Write()); };
  struct sigaction action {};
  action.sa_handler = [](int) { ring(); };
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, nullptr);
  ASSERT_TRUE(Eventually(OthersAreIdle));
  raise(SIGUSR1);
  EXPECT_EQ(Complete(), 0);
}

TEST_F(Direct, AnIdleDeviceFlushesWhatItHasNotFetched) {
  ASSERT_GT(qp_.sq.wqe_cnt, 200);
  client_.MoveTo(IBV_QPS_SQD);
  for (int i = 0; i < 200; ++i) Post(Write());
  ASSERT_TRUE(Eventually(OthersAreIdle));
  client_.MoveTo(IBV_QPS_ERR);
  for (int i = 0; i < 200; ++i) ASSERT_EQ(Complete(), MLX5_CQE_SYNDROME_WR_FLUSH_ERR);

  ASSERT_TRUE(Eventually(OthersAreIdle));
  client_.Receive(source_);
  EXPECT_TRUE(Eventually([&] {
    return mlx5dv_get_cqe_opcode(&static_cast<mlx5_cqe64*>(cq_.buf)[200]) == MLX5_CQE_RESP_ERR;
  }));
}

TEST(Mlx5dv, OffloadsAreNeitherAdvertisedNorGranted) {
  const Device device;
  mlx5dv_context attributes = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION |
                                            MLX5DV_CONTEXT_MASK_STRIDING_RQ |
                                            MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS};
  ASSERT_TRUE(mlx5dv_is_supported(device.get()->device));
  ASSERT_EQ(mlx5dv_query_device(device.get(), &attributes), 0);
  EXPECT_EQ(attributes.flags, MLX5DV_CONTEXT_FLAGS_CQE_V1);
  EXPECT_EQ(attributes.cqe_comp_caps.max_num, 0);
  EXPECT_EQ(attributes.striding_rq_caps.supported_qpts, 0);
  EXPECT_EQ(attributes.tunnel_offloads_caps, 0);

  mlx5dv_context_attr devx = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
  EXPECT_EQ(CreationError(mlx5dv_open_device(device.get()->device, &devx)), EOPNOTSUPP);
}

TEST(Mlx5dv, AQpForAtomicWriteIsRefused) {
  const Pd pd;
  const Cq cq(pd.device(), 1);
  EXPECT_EQ(CreationError(CreateQpWith(pd, cq, IBV_QP_EX_WITH_ATOMIC_WRITE)), EOPNOTSUPP);
}

TEST(Mlx5dv, AUdQpCanBlockItsOwnMulticast) {
  const Pd pd;
  const Cq cq(pd.device(), 8);
  ibv_qp_init_attr_ex init = {.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {4, 4, 1, 1},
                              .qp_type = IBV_QPT_UD,
                              .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
                              .pd = pd.get(),
                              .create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB};
  const Owned<ibv_qp> qp(
      CheckCreated(ibv_create_qp_ex(pd.device().get(), &init), "ibv_create_qp_ex"));
  Endpoint other({.type = IBV_QPT_UD, .pd = pd});
  other.Connect(other.address());
  for (Transition step : {other.ToInit(), other.ToRtr(other.address()), other.ToRts()})
    ASSERT_EQ(ibv_modify_qp(qp.get(), &step.attributes, step.mask), 0);
  const ibv_gid group = GidOf("::ffff:239.47.91.9");
  const Owned<ibv_ah> ah = other.NewAh(other.RouteTo(group));
  const Region buffer = other.Register(kPage);
  std::vector<ibv_sge> sges = ToSges({buffer});
  ibv_recv_wr receive = {.sg_list = sges.data(), .num_sge = 1};
  ibv_recv_wr* bad_receive = nullptr;
  ASSERT_EQ(ibv_post_recv(qp.get(), &receive, &bad_receive), 0);
  other.Receive(buffer);
  ASSERT_EQ(ibv_attach_mcast(qp.get(), &group, 0) | other.TryAttach(group), 0);
  constexpr uint32_t kMulticastQpn = 0xff'ffff;
  ibv_send_wr send = {.opcode = IBV_WR_SEND, .wr = {.ud = {ah.get(), kMulticastQpn, kDefaultQkey}}};
  ibv_send_wr* bad_send = nullptr;

  ASSERT_EQ(ibv_post_send(qp.get(), &send, &bad_send), 0);
  EXPECT_EQ(other.NextCompletion().src_qp, qp->qp_num);
  other.Post({.opcode = IBV_WR_SEND, .to = {ah.get(), kMulticastQpn}});

  EXPECT_EQ(cq.Next().src_qp, other.qp()->qp_num);
  EXPECT_EQ(ibv_detach_mcast(qp.get(), &group, 0) | other.TryDetach(group), 0);
}

TEST(Mlx5dv, ATimestampConvertsToTheTimeOfDay) {
  const Pd pd;
  const Cq cq(pd.device(), {.cqe = 8, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK});
  Pair pair = ConnectedPair({.pd = pd, .cq = cq}, {.pd = pd});
  const auto now = [] {
    return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
  };
  constexpr int64_t kRounding = 100'000;
  const int64_t before = now();
  pair.client.Post({IBV_WR_RDMA_WRITE});
  ibv_poll_cq_attr plain = {};
  ASSERT_TRUE(Eventually([&] { return ibv_start_poll(cq.extended(), &plain) == 0; }));

  EXPECT_GE(ibv_wc_read_completion_wallclock_ns(cq.extended()), before - kRounding);
  EXPECT_LE(ibv_wc_read_completion_wallclock_ns(cq.extended()), now() + kRounding);
  ibv_end_poll(cq.extended());
}

TEST(Mlx5dv, ALargeCqeHasRoomFor64Bytes) {
  const Pd pd;
  ibv_cq_init_attr_ex cq_init = {.cqe = 8};
  mlx5dv_cq_init_attr large = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE, .cqe_size = 128};
  const Owned<ibv_cq> cq(ibv_cq_ex_to_cq(
      CheckCreated(mlx5dv_create_cq(pd.device().get(), &cq_init, &large), "mlx5dv_create_cq")));
  ibv_qp_init_attr_ex init = {.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {4, 4, 1, 1},
                              .qp_type = IBV_QPT_RC,
                              .comp_mask = IBV_QP_INIT_ATTR_PD,
                              .pd = pd.get()};
  mlx5dv_qp_init_attr plain = {};
  const Owned<ibv_qp> qp(
      CheckCreated(mlx5dv_create_qp(pd.device().get(), &init, &plain), "mlx5dv_create_qp"));
  Endpoint sender({.pd = pd});
  Address receiver = sender.address();
  for (Transition step : {sender.ToInit(), sender.ToRtr(receiver)})
    ASSERT_EQ(ibv_modify_qp(qp.get(), &step.attributes, step.mask), 0);
  receiver.qpn = qp->qp_num;
  sender.Connect(receiver);
  const Region source = sender.RegisterFilled(64);
  const Region target = sender.Register(64);
  std::vector<ibv_sge> sges = ToSges({target});
  ibv_recv_wr receive = {.sg_list = sges.data(), .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  ASSERT_EQ(ibv_post_recv(qp.get(), &receive, &refused), 0);

  sender.Send(source);

  ASSERT_THAT(sender.NextCompletion(), Succeeded());
  EXPECT_TRUE(target.IsZero());
  ibv_wc completion{};
  ASSERT_EQ(ibv_poll_cq(cq.get(), 1, &completion), 1);
  EXPECT_THAT(completion, Succeeded(IBV_WC_RECV, 64));
  EXPECT_TRUE(SameBytes(target, source));
}

}  // namespace
}  // namespace urxe::test::direct
