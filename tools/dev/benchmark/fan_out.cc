// What a UD send costs a process that sends to PEERS other processes in turn.
//
//   fan_out PEERS [COMMAND]    prints the microseconds of the sender's processor time for each
//
// The shell runs COMMAND once all are ready. It fails unless each peer has received a message.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <string>
#include <vector>

#include "tools/dev/benchmark/device.h"

namespace urxe::benchmark {
namespace {

constexpr uint32_t kQkey = 1;
constexpr size_t kSends = 50'000;

class UdEnd : OpenDevice {
 public:
  UdEnd() {
    ibv_qp_init_attr initial = {.send_cq = cq_,
                                .recv_cq = cq_,
                                .cap = {1, 1, 1, 1},
                                .qp_type = IBV_QPT_UD,
                                .sq_sig_all = 1};
    qp_ = ibv_create_qp(pd_, &initial);
    Check(qp_ != nullptr, "ibv_create_qp");
    const ibv_qp_attr attributes = {.qkey = kQkey, .port_num = 1};
    MoveTo(qp_, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    MoveTo(qp_, IBV_QPS_RTR, attributes, 0);
    MoveTo(qp_, IBV_QPS_RTS, attributes, IBV_QP_SQ_PSN);
    ibv_ah_attr route = RouteToSelf();
    ah_ = ibv_create_ah(pd_, &route);
    const ibv_mr* mr = ibv_reg_mr(pd_, buffer_.data(), buffer_.size(), int{IBV_ACCESS_LOCAL_WRITE});
    Check(ah_ != nullptr && mr != nullptr, "ibv_create_ah or ibv_reg_mr");
    sge_ = {reinterpret_cast<uintptr_t>(buffer_.data()), sizeof(buffer_), mr->lkey};
  }

  uint32_t Number() const { return qp_->qp_num; }

  void Send(uint32_t qpn) {
    ibv_sge message{sge_.addr, sge_.length - uint32_t{sizeof(ibv_grh)}, sge_.lkey};
    ibv_send_wr request{
        .sg_list = &message, .num_sge = 1, .opcode = IBV_WR_SEND, .wr = {.ud = {ah_, qpn, kQkey}}};
    ibv_send_wr* refused = nullptr;
    CheckVerb(ibv_post_send(qp_, &request, &refused), "ibv_post_send");
    AwaitCompletion();
  }

  void PostReceive() {
    ibv_recv_wr request{.sg_list = &sge_, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    CheckVerb(ibv_post_recv(qp_, &request, &refused), "ibv_post_recv");
  }

  void AwaitCompletion() {
    ibv_wc completion{};
    while (ibv_poll_cq(cq_, 1, &completion) == 0) continue;
    if (completion.status != IBV_WC_SUCCESS)
      throw std::runtime_error(ibv_wc_status_str(completion.status));
  }

 private:
  ibv_qp* qp_;
  ibv_ah* ah_;
  std::array<char, 1024> buffer_{};
  ibv_sge sge_{};
};

Seconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void Main(std::span<char*> arguments) {
  if (arguments.empty()) throw std::invalid_argument("usage: fan_out PEERS [COMMAND]");
  std::vector<uint32_t> peers(std::max(1UL, std::stoul(arguments[0])));
  std::array<int, 2> numbers{};
  std::array<int, 2> finished{};
  Check(pipe(numbers.data()) == 0 && pipe(finished.data()) == 0, "pipe");
  for (uint32_t& peer : peers) {
    const pid_t child = fork();
    Check(child >= 0, "fork");
    if (child == 0) {
      close(finished[1]);
      UdEnd end;
      end.PostReceive();
      peer = end.Number();
      Check(write(numbers[1], &peer, sizeof(peer)) > 0 && close(numbers[1]) == 0 &&
                read(finished[0], &peer, 1) == 0,
            "pipe");
      end.AwaitCompletion();
      _exit(EXIT_SUCCESS);
    }
  }
  close(numbers[1]);
  for (uint32_t& peer : peers) {
    if (read(numbers[0], &peer, sizeof(peer)) <= 0)
      throw std::runtime_error("a peer has not started");
  }
  UdEnd end;
  if (arguments.size() > 1 && std::system(arguments[1]) != 0)
    throw std::runtime_error("the command has failed");

  const Seconds start = ThreadTime();
  for (size_t i = 0; i < kSends; ++i) end.Send(peers[i % peers.size()]);
  const Seconds taken = ThreadTime() - start;

  close(finished[1]);
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a peer has received nothing");
  }
  fmt::print("{}\n", taken.count() * 1e6 / kSends);
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::Main, argc, argv);
}
