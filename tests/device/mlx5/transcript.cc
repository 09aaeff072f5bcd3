// Makes seeded calls, right and wrong, and prints what becomes of each. Two providers on the same
// profile must print the same.
#include <cstdlib>
#include <iostream>
#include <random>

#include "tests/harness/harness.h"

namespace urxe::test::transcript {
namespace {

class Transcript : public testing::Test {
 protected:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return std::data(choices)[random_() % choices.size()];
  }

  // Mostly small, and often beside a power of two.
  uint32_t Size(unsigned bits) {
    const uint32_t power = 1U << random_() % (bits + 1);
    return random_() % 2 == 0 ? power + random_() % 3 - 1 : random_() % (power + 1);
  }

  uint64_t SomeOf(uint64_t flags) { return random_() & flags; }

  static std::ostream& Line() { return std::cout << "> "; }

  const Pd pd_;
  const Cq cq_{pd_.device(), 64};

 private:
  std::mt19937 random_{static_cast<uint32_t>(testing::UnitTest::GetInstance()->random_seed())};
};

std::ostream& operator<<(std::ostream& out, const ibv_qp_cap& cap) {
  // libmlx5 reports -4 where a WQE has no room for inline data.
  const int inline_bytes = std::max(static_cast<int>(cap.max_inline_data), 0);
  return out << "send " << cap.max_send_wr << 'x' << cap.max_send_sge << " recv " << cap.max_recv_wr
             << 'x' << cap.max_recv_sge << " inline " << inline_bytes;
}

TEST_F(Transcript, SizesOfCqs) {
  for (int i = 0; i < 100; ++i) {
    const int asked = i == 0 ? 1 << 22 : static_cast<int>(Size(15));
    const Owned<ibv_cq> cq(ibv_create_cq(pd_.device().get(), asked, nullptr, nullptr, 0));
    const int result = cq ? cq->cqe : -errno;
    Line() << "cq " << asked << ": " << result << '\n';
  }
}

TEST_F(Transcript, SizesOfSrqs) {
  for (int i = 0; i < 200; ++i) {
    ibv_srq_init_attr init = {.attr = {.max_wr = Size(15), .max_sge = Size(5)}};
    Line() << "srq " << init.attr.max_wr << 'x' << init.attr.max_sge << ": ";
    if (const Owned<ibv_srq> srq{ibv_create_srq(pd_.get(), &init)}) {
      ibv_srq_attr queried{};
      CheckError(ibv_query_srq(srq.get(), &queried), "ibv_query_srq");
      std::cout << init.attr.max_wr << 'x' << init.attr.max_sge << ", queried " << queried.max_wr
                << '\n';
    } else {
      std::cout << "errno " << errno << '\n';
    }
  }
}

TEST_F(Transcript, SizesOfQps) {
  constexpr uint64_t kOperations = (IBV_QP_EX_WITH_SEND_WITH_INV << 1) - 1;
  for (int i = 0; i < 1000; ++i) {
    const bool builder = Pick({false, true});
    ibv_qp_init_attr_ex init = {
        .send_cq = cq_.get(),
        .recv_cq = cq_.get(),
        .cap = {Size(15), Size(15), Size(5), Size(5), Size(10)},
        .qp_type = Pick({IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}),
        .comp_mask =
            IBV_QP_INIT_ATTR_PD | (builder ? uint32_t{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0U),
        .pd = pd_.get(),
        .send_ops_flags = builder ? SomeOf(SomeOf(kOperations)) | IBV_QP_EX_WITH_SEND : 0};
    // libmlx5 takes any size for requests that cannot be posted.
    if (init.cap.max_send_wr == 0) init.cap.max_inline_data = 0;
    Line() << "qp " << NameOf(init.qp_type) << ' ' << init.cap << " ops " << init.send_ops_flags
           << ": ";
    if (const Owned<ibv_qp> qp{ibv_create_qp_ex(pd_.device().get(), &init)}) {
      std::cout << init.cap << '\n';
    } else {
      std::cout << "errno " << errno << '\n';
    }
  }
}

TEST_F(Transcript, PostsBeforeRts) {
  for (const Api api : {Api::kPostSend, Api::kWr}) {
    Endpoint qp({.pd = pd_, .api = api});
    const Region buffer = qp.Register(kPage);
    for (const Transition& next : {qp.ToInit(), qp.ToRtr(qp.address()), qp.ToRts()}) {
      Line() << NameOf(api) << " in state " << qp.State() << ": send "
             << qp.TryPost({{IBV_WR_SEND, {buffer}}}) << " receive " << qp.TryReceive({buffer})
             << '\n';
      qp.Modify(next);
    }
  }
}

TEST_F(Transcript, Requests) {
  for (int i = 0; i < 300; ++i) {
    const ibv_qp_type type = Pick({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD});
    // ibv_wr_* has no function for what a QP was not created for.
    const Api api = type == IBV_QPT_RC ? Pick({Api::kPostSend, Api::kWr}) : Api::kPostSend;
    auto [client, server] = ConnectedPair({.type = type, .pd = pd_, .api = api});
    const Region local = client.RegisterFilled(2 * kPage);
    const Region remote = server.Register(4 * kPage);
    server.Receive(remote);

    Request request{
        Pick({IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
              IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP}),
        {},
        remote};
    const size_t size = Pick({0, 4, 8, 8, 8, 16, 100, 1000});
    const Slice part = local.Part(0, size);
    const bool bad_lkey = Size(3) == 3;
    const bool bad_rkey = Size(3) == 3;
    request.local.assign(Pick({1, 1, 1, 2, 5}), bad_lkey ? part.WithBadKey() : part);
    if (bad_rkey) request.remote = remote.WithBadKey();
    if (Size(3) == 3) request.flags |= IBV_SEND_INLINE;

    Line() << NameOf(type) << ' ' << NameOf(api) << ' ' << NameOf(request.opcode) << ' '
           << request.local.size() << 'x' << size << " flags " << request.flags
           << (bad_lkey ? " bad lkey" : "") << (bad_rkey ? " bad rkey" : "") << ": ";
    if (const int error = client.TryPost({request})) {
      std::cout << "errno " << error << '\n';
      continue;
    }
    const ibv_wc completion = client.NextCompletion();
    std::cout << ibv_wc_status_str(completion.status);
    if (completion.status == IBV_WC_SUCCESS) std::cout << ", opcode " << completion.opcode;
    std::cout << ", state " << client.State() << '\n';
  }
}

}  // namespace
}  // namespace urxe::test::transcript
