#include "emulator/transport/sim/scenario.h"

#include <algorithm>
#include <array>
#include <deque>
#include <stdexcept>
#include <utility>

#include "emulator/profile/names.h"
#include "emulator/transport/sim/stream.h"

namespace urxe::transport::sim {
namespace {

using namespace std::chrono_literals;
using kabi::QpType;

constexpr Duration kSlowestPersist = 3s;
constexpr Duration kLongestOutage = 1700ms;
// More than verbs allow, so that no run of bad luck uses them up. Together they outlast an outage.
constexpr uint8_t kAmpleRetries = 200;

constexpr Duration kLongestRun = 1h;
constexpr uint64_t kMostEvents = 1'000'000;
// Going back N repeats a whole window for each loss.
constexpr uint64_t kMostAmplification = 30;
// A NAK or a gap in the responses, and then a timeout.
constexpr uint64_t kMostRetriesPerDrop = 2;
constexpr Duration kCostOfWaiting = 1ms;  // For each packet.

constexpr std::array kSides = {'A', 'B'};

// A run has at most one of these, on top of what befalls single packets.
enum class Trouble { kNone, kSlowDisk, kStall, kPartition, kPartitionForGood };

struct Weather {
  static Weather Pick(Random& random);

  bool calm;  // Nothing is slow, and nothing goes wrong but for a rare drop.
  bool lossy;
  bool sound_cable;  // Only processes are at fault: they are slow, and their sockets overflow.
  Trouble trouble;
  std::array<Faults, 2> faults;  // On the way to each side.
};

Faults PickFaults(Random& random) {
  return {.drop = random.OneOf({0U, 1U, 5U, 15U}),
          .duplicate = random.OneOf({0U, 1U, 10U}),
          .corrupt = random.OneOf({0U, 0U, 3U}),
          .reorder = random.OneOf({0U, 1U, 10U}),
          .longest_detour = random.OneOf<Duration>({10us, 1ms, 20ms}),
          .latency = random.OneOf<Duration>({2us, 50us, 3ms}),
          .delay = random.OneOf({0U, 0U, 2U}),
          .longest_delay = random.OneOf<Duration>({1ms, 50ms}),
          .socket_buffer = random.OneOf<size_t>({32 << 10, 212'992, 4 << 20})};
}

Weather Weather::Pick(Random& random) {
  if (random.Percent(15)) {
    const Faults faults{.drop = random.OneOf({0U, 2U})};
    return {.calm = true, .faults = {faults, faults}};
  }
  using enum Trouble;
  const bool faulty = random.Percent(90);
  Faults faults = faulty ? PickFaults(random) : Faults{};
  const bool sound_cable = !faulty || random.Percent(20);
  if (sound_cable) faults.drop = faults.duplicate = faults.corrupt = faults.reorder = 0;
  const Trouble trouble = random.Percent(sound_cable ? 40 : 70)
                              ? kNone
                              : random.OneOf({kSlowDisk, kStall, kPartition, kPartitionForGood});
  Weather weather{.lossy = faulty || trouble != kNone,
                  .sound_cable = sound_cable && trouble < kPartition,
                  .trouble = trouble,
                  .faults = {faults, faults}};

  const Time from = Time(1ns) + random.UpTo(faults.latency * random.OneOf({4, 40}));
  const Duration span = random.UpTo(kLongestOutage);
  const Outage outage{from, trouble == kPartitionForGood ? kNever : from + span};
  if (trouble == kStall) random.Among(weather.faults).stall = outage;
  if (trouble == kPartition || trouble == kPartitionForGood) {
    // One way, or both.
    for (int i = 0; i < 2; ++i) random.Among(weather.faults).partition = outage;
  }
  return weather;
}

std::string Describe(const Datagram& datagram) {
  if (const auto echo = datagram.AsEcho()) {
    return fmt::format("qp {} echo {}{}{}", Value(echo->destination), echo->token,
                       echo->is_answer ? " answer" : "",
                       echo->state == wire::Echo::State::kBusy ? " busy" : "");
  }
  const wire::Packet packet = datagram.Parsed();
  std::string text =
      fmt::format("qp {} {} psn {}{}", Value(packet.destination), packet.opcode->name,
                  packet.psn.Value(), packet.ack_request ? " ack_request" : "");
  if (packet.syndrome.kind == wire::AckKind::kAck) return text;
  return fmt::format("{} {} {}", text, packet.syndrome.kind == wire::AckKind::kNak ? "NAK" : "RNR",
                     packet.syndrome.detail);
}

void Require(bool holds, std::string_view complaint) {
  if (!holds) throw std::runtime_error(std::string(complaint));
}

class Scenario {
 public:
  Scenario(uint64_t seed, Tally& tally, bool tracing)
      : random_(seed),
        journal_(clock_, tally, tracing),
        weather_(Weather::Pick(random_)),
        links_{LinkTo(0), LinkTo(1)},
        nodes_{NodeAt(0), NodeAt(1)},
        next_persist_is_slow_(weather_.trouble == Trouble::kSlowDisk) {
    for (int side : {0, 1}) {
      Node& node = nodes_[side];
      node.ack_delay = random_.OneOf<Duration>({0us, 5us, 1000us});
      node.overflows = [this, side] { return links_[side].Overflows(); };
      node.carries_trains = [this, often = random_.OneOf({0U, 70U})] {
        return random_.Percent(often);
      };
      node.has_backlog = [this] { return std::ranges::any_of(links_, &Link::HasBacklog); };
      node.profile.max_qp_rd_atom = random_.OneOf({1, 2, 16});
      node.stall = weather_.faults[side].stall;
      clock_.At(node.stall.until, [] {});
      shared_[side] = {&AddSrq(node), &AddSrq(node)};
    }
    for (uint32_t qpn = random_.Between(1, 5); qpn > 0; --qpn) Connect(wire::Qpn{qpn});
  }

  void Run() {
    uint64_t events = 0;
    do {
      while (Post()) {
      }
      Require(++events < kMostEvents && clock_.Elapsed() < kLongestRun, "the run never ends");
    } while (clock_.Step());
    std::ranges::for_each(streams_, &Stream::CheckEnd);
    CheckTraffic();

    std::ranges::for_each(qps_, &Qp::MoveToError);
    Require(std::ranges::all_of(inboxes_, &Inbox::IsAccountedFor), "a receive was lost");
    Require(std::ranges::all_of(inboxes_, &Inbox::CanariesLive), "a message overran its receive");
  }

 private:
  Link LinkTo(int side) {
    return {clock_, random_, journal_, weather_.faults[side],
            [this, side](const Datagram& datagram) {
              if (journal_.Tracing())
                journal_.Trace("{} takes {}", kSides[side], Describe(datagram));
              nodes_[side].Receive(datagram);
            }};
  }

  Node NodeAt(int side) {
    return {clock_, weather_.faults[1 - side].socket_buffer, [this, side](Datagram datagram) {
              if (journal_.Tracing())
                journal_.Trace("{} sends {}", kSides[side], Describe(datagram));
              links_[1 - side].Send(std::move(datagram));
            }};
  }

  Inbox& AddSrq(Node& node) {
    Srq& srq = srqs_.emplace_back(node, weather_.calm ? 255 : random_.OneOf({1, 3, 31}));
    return inboxes_.emplace_back(random_, node, srq, PickLate());
  }

  bool PickLate() { return !weather_.calm && random_.Percent(40); }

  // One side of a connection.
  struct End {
    int side;
    Qp& qp;
    std::vector<Inbox*> inboxes;
  };

  void Connect(wire::Qpn qpn) {
    using enum QpType;
    const QpType type = random_.Percent(60) ? kRc : random_.OneOf({kXrcSend, kUc, kUd});
    const bool shares = type == kXrcSend || random_.Percent(25);
    const bool healthy = weather_.calm || random_.Percent(70);
    const Mistake mistake = healthy ? Mistake::kNone : PickMistake(type, shares);
    // A receive that is late would be blamed in place of the one that is missing.
    const bool punctual = weather_.calm || mistake == Mistake::kNoReceive;
    const uint32_t depth = punctual ? 31 : random_.OneOf({3, 7, 31});
    const wire::Psn forward = PickPsn();
    const wire::Psn backward = PickPsn();

    const int side = random_.Between(0, 1);
    const End a = Open(side, {qpn, forward, backward, depth, type}, shares, punctual);
    const End b =
        Open(1 - side, {qpn, backward, forward, depth, type == kXrcSend ? kXrcReceive : type},
             shares, punctual);
    a.qp.Attributes().path_mtu = b.qp.Attributes().path_mtu =
        random_.Between(kabi::kMtu256, kabi::kMtu4096);
    a.qp.Attributes().peer_on_fabric = b.qp.Attributes().peer_on_fabric = on_fabric_;

    if (!weather_.calm && random_.Percent(30)) {
      a.qp.ordering_seed = random_.Any();
      b.qp.ordering_seed = random_.Any();
    }

    const bool dies = !healthy && mistake == Mistake::kNone;
    if (dies) {
      Qp& victim = *random_.OneOf({&a.qp, &b.qp});
      victim.Owner().At(Time(random_.UpTo(20 * weather_.faults[0].latency)),
                        [&victim] { victim.MoveToError(); });
    }
    Play(a, b, {.mistake = mistake, .may_be_cut_off = dies});
    if (type != kXrcSend && random_.Percent(60)) Play(b, a, {.may_be_cut_off = !healthy});
  }

  // With none, one of the QPs is moved to the error state instead.
  Mistake PickMistake(QpType type, bool shares) {
    Mistake last = shares ? Mistake::kBrokenDisk : Mistake::kNoReceive;
    if (type == QpType::kUc) last = Mistake::kWindowKey;
    if (type == QpType::kUd) last = Mistake::kLocalKey;
    return static_cast<Mistake>(random_.Between(0, static_cast<int>(last)));
  }

  wire::Psn PickPsn() {
    return wire::Psn(random_.OneOf({random_.Any(), wire::kMask24 - random_.Between(0, 40)}));
  }

  End Open(int side, QpOptions options, bool shares, bool punctual) {
    Node& node = nodes_[side];
    if (options.type == QpType::kXrcSend || options.type == QpType::kXrcReceive) {
      return {side, qps_.emplace_back(node, options), shared_[side]};
    }
    if (!shares) {
      Qp& qp = qps_.emplace_back(node, options);
      return {side, qp, {&inboxes_.emplace_back(random_, qp, !punctual && PickLate())}};
    }
    // A duplicate on UC or UD takes a receive, which would then be missing for a reliable QP.
    Inbox* inbox = options.type == QpType::kRc ? random_.Among(shared_[side]) : &AddSrq(node);
    options.srq = inbox->Shared();
    return {side, qps_.emplace_back(node, options), {inbox}};
  }

  void Play(const End& from, const End& to, Stream::Options options) {
    Attributes& attributes = from.qp.Attributes();
    attributes.max_rd_atomic = to.qp.Attributes().max_dest_rd_atomic =
        to.qp.Owner().profile.max_qp_rd_atom;
    to.qp.Attributes().min_rnr_timer = random_.Between(8, 18);
    to.qp.persist_delay = [this] { return PickPersistDelay(); };
    from.qp.pace = [this](Time now) {
      return random_.Percent(10) ? now + random_.UpTo(100us) : now;
    };
    options.lossy = weather_.lossy;
    if (weather_.trouble == Trouble::kPartitionForGood) {
      options.may_be_cut_off = options.partitioned_for_good = true;
      attributes.retry_count = random_.Between(0, 7);
      attributes.timeout = on_fabric_ ? random_.OneOf({8, 17}) : 17;
    } else if (weather_.sound_cable && on_fabric_) {
      journal_.Note("no retry");
      attributes.retry_count = 0;
      attributes.timeout = random_.OneOf({1, 8, 14});
    } else {
      attributes.retry_count = kAmpleRetries;
      attributes.timeout = random_.OneOf({12, 14});
    }
    std::string name = fmt::format("{} qp {} of {}", Name(from.qp.Type()),
                                   Value(attributes.peer_qpn), kSides[from.side]);
    streams_.emplace_back(random_, journal_, Path{std::move(name), from.qp, to.qp, to.inboxes},
                          options);
  }

  Duration PickPersistDelay() {
    if (!std::exchange(next_persist_is_slow_, false)) {
      return random_.UpTo(weather_.calm ? 50us : random_.OneOf<Duration>({50us, 10ms}));
    }
    journal_.Note("slow disk");
    return kSlowestPersist;
  }

  // Receives come first, so that only those that are late are missed.
  bool Post() {
    return std::ranges::any_of(inboxes_, &Inbox::Step) ||
           std::ranges::any_of(streams_, &Stream::Step);
  }

  void CheckTraffic() {
    const uint64_t sent = links_[0].PacketsSent() + links_[1].PacketsSent();
    uint64_t needed = 0;
    for (const Stream& stream : streams_) needed += stream.PacketsNeeded();
    // Waiting costs a retry and its answer at a time, for as long as it lasts.
    const uint64_t waits = 2 * Total(Counter::kRnrNaksSent) + clock_.Elapsed() / kCostOfWaiting;
    Require(sent <= kMostAmplification * needed + waits,
            fmt::format("{} packets were sent where {} would do", sent, needed));
    const uint64_t drops = links_[0].PacketsDropped() + links_[1].PacketsDropped();
    Require(!weather_.calm || Total(Counter::kRetries) <= kMostRetriesPerDrop * drops,
            fmt::format("{} drops cost {} retries", drops, Total(Counter::kRetries)));
    Require(!weather_.calm || drops != 0 || Total(Counter::kRetransmittedPackets) == 0,
            "packets were repeated without a cause");
    journal_.Note("packets sent", sent);
    journal_.Note("packets needed", needed);
    journal_.Note("late receive", Total(Counter::kRnrNaksSent) + Total(Counter::kOutOfBuffer));
    journal_.Note("simulated ms", clock_.Elapsed() / 1ms);
  }

  uint64_t Total(Counter counter) const {
    uint64_t total = 0;
    for (const Qp& qp : qps_) total += qp.Counted(counter);
    return total;
  }

  Random random_;
  Clock clock_;
  Journal journal_;
  Weather weather_;
  std::array<Link, 2> links_;
  std::array<Node, 2> nodes_;
  std::deque<Srq> srqs_;
  std::deque<Qp> qps_;
  std::deque<Inbox> inboxes_;
  std::array<std::vector<Inbox*>, 2> shared_;  // Each side's SRQs for reliable QPs.
  std::deque<Stream> streams_;
  bool next_persist_is_slow_;
  bool on_fabric_ = random_.Percent(75);
};

}  // namespace

tl::expected<void, std::string> Simulate(uint64_t seed, Tally& tally, bool tracing) {
  try {
    Scenario(seed, tally, tracing).Run();
    return {};
  } catch (const std::exception& broken) {
    return tl::unexpected(Complaint(seed, broken.what()));
  }
}

std::string Complaint(uint64_t seed, std::string_view failure) {
  return fmt::format(
      "seed {0}: {1}\nTo see its packets: bazel run //emulator/transport/sim:simulate -- {0} 1\n",
      seed, failure);
}

}  // namespace urxe::transport::sim
