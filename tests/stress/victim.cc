// victim server|client: one connection through rdma_cm, over which both sides move data.
//
// It succeeds however the peer ends, as long as it is told. The end of its standard input means
// that no peer will come any more.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "tests/harness/cm.h"
#include "tests/stress/phase.h"

namespace urxe::test {
namespace {

constexpr uint16_t kCmPort = 7471;
constexpr size_t kSize = 64 << 10;
constexpr int kClientRounds = 8;

void Enter(Phase phase) { Check(write(STDOUT_FILENO, &phase, 1) == 1, "write"); }

class Side {
 public:
  explicit Side(Id id)
      : id_(std::move(id)),
        mr_(CheckCreated(ibv_reg_mr(id_->pd, memory_.data(), memory_.size(), kReadWrite),
                         "ibv_reg_mr")) {}

  Id& id() { return id_; }

  // Tells the peer where it may write.
  Parameters Offer() const {
    const Slice offered = Part(0);
    const auto* bytes = reinterpret_cast<const uint8_t*>(&offered);
    return {.data = {bytes, bytes + sizeof(offered)}};
  }

  // Writes to the peer and reads that back, until the rounds are over or the peer is gone.
  void Move(const Bytes& offer, int rounds) {
    Enter(kMoving);
    Slice remote;
    std::memcpy(&remote, offer.data(), sizeof(remote));
    for (int round = 1; round <= rounds; ++round) {
      Part(1).Fill(round);
      if (!Transfer(IBV_WR_RDMA_WRITE, Part(1), remote) ||
          !Transfer(IBV_WR_RDMA_READ, Part(2), remote))
        break;
      if (!SameBytes(Part(2), Part(1))) throw std::runtime_error("the data came back changed");
    }
    Enter(kClosing);
    id_.Disconnect();
    const Event event = id_.Next();
    if (event.type != RDMA_CM_EVENT_DISCONNECTED)
      throw std::runtime_error("instead of a disconnect: " + testing::PrintToString(event));
  }

 private:
  Slice Part(size_t index) const {
    return SliceOf(mr_.get(), AddressOf(memory_.data())).Part(index * kSize, kSize);
  }

  bool Transfer(ibv_wr_opcode opcode, const Slice& local, const Slice& remote) {
    ibv_sge piece = {local.address, kSize, local.lkey};
    ibv_send_wr request = {
        .sg_list = &piece, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {remote.address, remote.rkey};
    ibv_send_wr* refused = nullptr;
    CheckError(ibv_post_send(id_->qp, &request, &refused), "ibv_post_send");
    ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
    if (!Eventually([&] {
          return ibv_poll_cq(id_->qp->send_cq, 1, &completion) != 0 || id_.channel().HasEvent();
        }))
      throw std::runtime_error("neither a completion nor a disconnect came");
    return completion.status == IBV_WC_SUCCESS;
  }

  Id id_;
  Mapping memory_{3 * kSize};
  Owned<ibv_mr> mr_;
};

void Serve() {
  const Id listener = Listener(AnyIpv4(kCmPort));
  while (true) {
    std::array<pollfd, 2> awaited = {{{listener.channel().fd(), POLLIN}, {STDIN_FILENO, POLLIN}}};
    poll(awaited.data(), awaited.size(), -1);
    if (awaited[0].revents == 0) return;
    Enter(kConnecting);
    Id id = listener.NextRequest();
    id.MigrateTo(EventChannel());
    try {
      id.CreateQp();
    } catch (const std::system_error& error) {
      // As on Linux, this is how a request shows that it has been withdrawn.
      if (error.code().value() != EINVAL) throw;
      continue;
    }
    Side side(std::move(id));
    if (side.id().TryAccept(side.Offer()) == 0 &&
        side.id().Next().type == RDMA_CM_EVENT_ESTABLISHED)
      return side.Move(side.id().request().data, INT32_MAX);
  }
}

void Visit() {
  pollfd input = {STDIN_FILENO, POLLIN};
  do {
    Id id;
    id.Resolve(SocketAddress("127.0.0.1", kCmPort));
    id.CreateQp();
    Side side(std::move(id));
    Enter(kConnecting);
    side.id().Connect(side.Offer());
    const Event answer = side.id().Next();
    if (answer.type == RDMA_CM_EVENT_ESTABLISHED) return side.Move(answer.data, kClientRounds);
  } while (poll(&input, 1, /*timeout=*/1) == 0);
}

}  // namespace
}  // namespace urxe::test

int main(int /*argc*/, char** argv) {
  using namespace urxe::test;  // NOLINT(google-build-using-namespace)
  try {
    Enter(kStarting);
    (std::string_view(argv[1]) == "server" ? Serve : Visit)();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[1], error.what());
    return EXIT_FAILURE;
  }
  return testing::UnitTest::GetInstance()->Failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
