#include "emulator/transport/sim/scenario.h"

#include <algorithm>
#include <array>
#include <deque>
#include <stdexcept>
#include <utility>

#include "emulator/transport/sim/stream.h"

namespace urxe::transport::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSlowDisk = 3s;  // All eight tries together last 2.1 s.
constexpr Duration kLongestRun = 60s;
constexpr uint64_t kMostEvents = 1'000'000;
// Going back N repeats a whole window for each loss.
constexpr uint64_t kMostAmplification = 30;

Faults PickFaults(Random& random) {
  return {.drop = random.OneOf({0U, 1U, 5U, 15U}),
          .duplicate = random.OneOf({0U, 1U, 10U}),
          .reorder = random.OneOf({0U, 1U, 10U}),
          .longest_detour = random.OneOf<Duration>({10us, 1ms, 20ms}),
          .latency = random.OneOf<Duration>({2us, 50us, 3ms}),
          .stall = random.OneOf({0U, 0U, 2U}),
          .longest_stall = random.OneOf<Duration>({1ms, 50ms}),
          .socket_buffer = random.OneOf<size_t>({32 << 10, 212'992, 4 << 20})};
}

class Scenario {
 public:
  explicit Scenario(uint64_t seed)
      : random_(seed),
        calm_(random_.Percent(10)),
        lossy_(!calm_ && random_.Percent(90)),
        faults_(lossy_ ? PickFaults(random_) : Faults{}),
        links_{LinkTo(0), LinkTo(1)},
        nodes_{NodeAt(0), NodeAt(1)} {
    for (Node& node : nodes_) node.ack_delay = random_.OneOf<Duration>({0us, 5us, 1ms});
    next_persist_is_slow_ = !calm_ && random_.Percent(3);
    for (uint32_t qpn = random_.Between(1, 4); qpn > 0; --qpn) Connect(wire::Qpn{qpn});
  }

  Traffic Run() {
    uint64_t events = 0;
    do {
      // Twice, since what one stream posts can complete the work of another.
      for (int pass = 0; pass < 2; ++pass) std::ranges::for_each(streams_, &Stream::Step);
      Require(++events < kMostEvents && clock_.Elapsed() < kLongestRun, "the run never ends");
    } while (clock_.Step());
    std::ranges::for_each(streams_, &Stream::CheckEnd);

    Traffic traffic{.sent = links_[0].PacketsSent() + links_[1].PacketsSent()};
    for (const Stream& stream : streams_) traffic.needed += stream.PacketsNeeded();
    // Waiting costs a probe and its answer at a time, for as long as it lasts.
    const uint64_t waits =
        Total(Counter::kRnrNaksSent) + clock_.Elapsed() / RetryTimer::kFirstProbe;
    Require(traffic.sent <= kMostAmplification * traffic.needed + 2 * waits,
            fmt::format("{} packets were sent where {} would do", traffic.sent, traffic.needed));
    Require(!calm_ || Total(Counter::kRetransmittedPackets) == 0,
            "packets were repeated without a cause");
    return traffic;
  }

 private:
  Link LinkTo(int side) {
    return {clock_, random_, faults_,
            [this, side](const Datagram& datagram) { nodes_[side].Receive(datagram); }};
  }

  Node NodeAt(int side) {
    return {clock_, faults_.socket_buffer,
            [this, side](Datagram datagram) { links_[1 - side].Send(std::move(datagram)); }};
  }

  void Connect(wire::Qpn qpn) {
    const wire::Psn forward = PickPsn();
    const wire::Psn backward = PickPsn();
    const uint32_t depth = calm_ ? 31 : random_.OneOf({3, 7, 31});
    Qp& a = qps_.emplace_back(nodes_[0], QpOptions{qpn, forward, backward, depth});
    Qp& b = qps_.emplace_back(nodes_[1], QpOptions{qpn, backward, forward, depth});
    a.Attributes().path_mtu = b.Attributes().path_mtu =
        random_.Between(kabi::kMtu256, kabi::kMtu4096);

    using enum Mistake;
    const bool healthy = calm_ || random_.Percent(70);
    // With a short queue, a receive could be late, and so blamed in place of the missing one.
    const Mistake mistake = healthy
                                ? kNone
                                : random_.OneOf({kNone, kRemoteKey, kLocalKey, kMisaligned,
                                                 kShortReceive, depth == 31 ? kNoReceive : kNone});
    const bool dies = !healthy && mistake == kNone;
    if (dies) clock_.After(random_.UpTo(20 * faults_.latency), [&b] { b.MoveToError(); });
    Play(a, b, {.mistake = mistake, .may_be_cut_off = dies});
    if (random_.Percent(60)) Play(b, a, {.may_be_cut_off = !healthy});
  }

  wire::Psn PickPsn() {
    return wire::Psn(random_.OneOf({random_.Any(), wire::kMask24 - random_.Between(0, 40)}));
  }

  void Play(Qp& requester, Qp& responder, Stream::Options options) {
    requester.Attributes().max_rd_atomic = responder.Attributes().max_dest_rd_atomic =
        random_.OneOf({1, 2, 16});
    responder.Attributes().min_rnr_timer = random_.Between(8, 18);
    responder.persist_delay = [this] {
      if (std::exchange(next_persist_is_slow_, false)) return kSlowDisk;
      return random_.UpTo(calm_ ? 50us : random_.OneOf<Duration>({50us, 10ms}));
    };
    options.late_receives = !calm_ && random_.Percent(40);
    options.lossy = lossy_;
    streams_.emplace_back(random_, requester, responder, options);
  }

  uint64_t Total(Counter counter) const {
    uint64_t total = 0;
    for (const Qp& qp : qps_) total += qp.Counted(counter);
    return total;
  }

  static void Require(bool holds, std::string_view complaint) {
    if (!holds) throw std::runtime_error(std::string(complaint));
  }

  Random random_;
  bool calm_;  // Nothing goes wrong, and nothing is slow.
  bool lossy_;
  Faults faults_;
  Clock clock_;
  std::array<Link, 2> links_;
  std::array<Node, 2> nodes_;
  std::deque<Qp> qps_;
  std::deque<Stream> streams_;
  bool next_persist_is_slow_ = false;
};

}  // namespace

tl::expected<Traffic, std::string> Simulate(uint64_t first_seed, uint64_t seeds) {
  Traffic total;
  for (uint64_t seed = first_seed; seed - first_seed < seeds; ++seed) {
    try {
      const Traffic traffic = Scenario(seed).Run();
      total.sent += traffic.sent;
      total.needed += traffic.needed;
    } catch (const std::exception& broken) {
      return tl::unexpected(fmt::format("seed {}: {}", seed, broken.what()));
    }
  }
  return total;
}

}  // namespace urxe::transport::sim
