#include "emulator/process/engine.h"

#include <fcntl.h>
#include <sys/timerfd.h>

#include <exception>

#include "emulator/check/checker.h"
#include "emulator/os/annotations.h"
#include "emulator/os/thread.h"
#include "emulator/wire/cm_message.h"

namespace urxe::process {
namespace {

using transport::Counter;
using Ask = fabric::Request::Kind;
using Purpose = ProcessLock::Purpose;

// A packet, or a deferred ACK, waits at most twice this long when a program stops polling.
constexpr timespec kStandbyPeriod{.tv_nsec = 500'000};
// While the thread spins, a pass looks for packets this long, and few passes look for the broker's
// events: a system call takes longer than a packet through a ring.
constexpr auto kSpinPass = std::chrono::nanoseconds(400);
constexpr unsigned kSpinsPerLook = 16;
// A timer that is this late shows that this process was descheduled.
constexpr auto kLateness = std::chrono::milliseconds(1);
// Bounds a loop that drains the links, because peers may still be sending.
constexpr int kMostPasses = 64;
constexpr auto kNoStandbyPeriod = std::chrono::milliseconds(10);
// Pollers earn credit for the one-sided requests that they take, and lose it for those they miss.
constexpr int kMostCredit = 16;
constexpr int kCostOfMiss = 8;
constexpr int kCreditForStandby = 8;

// The target of such a request may spin on its memory, or do nothing at all.
bool IsOneSided(const wire::Opcode& opcode) {
  return opcode.operation != wire::Operation::kSend && !opcode.Has(wire::kImmediate);
}

}  // namespace

Engine::Engine(ProcessLock& lock, uint8_t shard, net::Clock clock, Device& device,
               net::Fabric::Membership membership)
    : lock_(lock),
      shard_(shard),
      clock_(clock),
      device_(device),
      membership_(std::move(membership)) {
  IgnoreRacesOn(&served_poll_, sizeof(served_poll_));
}

Result<std::unique_ptr<Engine>> Engine::Start(ProcessLock& lock,
                                              std::span<const std::unique_ptr<Engine>> earlier,
                                              net::Fabric& fabric, Device& device,
                                              const run::RunDirectory& directory) {
  auto joined = fabric.Join(earlier.empty() ? nullptr : &earlier.front()->Broker());
  if (!joined) return Pass(joined);
  auto pending_acks = joined->broker->AskForMemory<fabric::PendingAcks>(Ask::kPendingAcks);
  if (!pending_acks) return Pass(pending_acks);
  auto history =
      joined->broker->AskForMemory<fabric::QpnHistory>(Ask::kQpnHistory, joined->first_range);
  if (!history) return Pass(history);

  auto engine =
      std::make_unique<Engine>(lock, earlier.size(), fabric.GetClock(), device, std::move(*joined));
  net::Port::Client& client = *engine;
  engine->port_ = std::make_unique<net::Port>(engine->Links(), engine->clock_, client, device.Run(),
                                              device.Host(), directory, std::move(*pending_acks));
  engine->qpns_.AddRange(engine->FirstRange(), std::move(*history));
  if (check::Checker* checker = check::Checker::OfProcess()) {
    const Fd of_cluster(open(directory.QpDirectory().c_str(), O_RDWR | O_CLOEXEC));
    auto qps = of_cluster ? Mapping::Shared(*of_cluster, 0, sizeof(fabric::QpDirectory))
                          : engine->Broker().AskForMemory<fabric::QpDirectory>(Ask::kQpDirectory);
    if (!qps) return Pass(qps);
    engine->qp_directory_ = std::move(*qps);
    engine->holds_ = &checker->holds;
  }
  engine->alarm_ = Fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  if (!engine->alarm_) return Cannot("create a timer");
  engine->thread_ = StartQuietThread("urxe-engine", [self = engine.get()] { self->Run(); });
  return engine;
}

Engine::~Engine() {
  if (!thread_.joinable()) return;
  {
    const ProcessLock::HeldShard held(lock_, shard_);
    stopping_ = true;
    SetAlarm(kAtOnce);
  }
  thread_.join();
}

Result<> Engine::BorrowRange() {
  auto range = lock_.Released([&] { return Broker().Ask({Ask::kRange}); });
  if (!range) return Pass(range);
  auto history = lock_.Released(
      [&] { return Broker().AskForMemory<fabric::QpnHistory>(Ask::kQpnHistory, range->value); });
  if (!history) return Pass(history);
  qpns_.AddRange(range->value, std::move(*history));
  Links().AddRange(std::move(*range));
  Rewatch();
  return {};
}

Result<> Engine::Number(Client& client, run::QpnSpace space, bool shared_srq,
                        const IsTaken& is_taken) {
  if (qpns_.IsCrowded()) {
    if (auto borrowed = BorrowRange(); !borrowed) return borrowed;
  }
  const auto [qpn, serial] = qpns_.Take(space, [&](wire::Qpn each) {
    return wire::IsSharedSrq(Value(each)) == shared_srq &&
           !clients_.contains(run::IdOf(space, each)) &&
           !(is_taken && is_taken(run::IdOf(space, each)));
  });
  client.serial_ = serial;
  AddAs(client, run::IdOf(space, qpn));
  return {};
}

Result<> Engine::Add(Client& client, run::QpnSpace space, const IsTaken& is_taken) {
  return Number(client, space, /*shared_srq=*/false, is_taken).map([&] {
    device_.Injected().OnQpCreated(run::QpnOf(client.id_));
  });
}

Result<> Engine::AddSrq(Client& client, run::QpnSpace space) {
  // Half of the numbers that one range has for them.
  constexpr size_t kMostSharedSrqs = link::kQpnsPerRange / (wire::kSharedSrqMask + 1) / 2;
  if (shared_srqs_ == kMostSharedSrqs)
    return Refuse(ENOMEM, "a process has at most {} SRQs in XRC domains with a file", shared_srqs_);
  return Number(client, space, /*shared_srq=*/true, nullptr).map([&] { ++shared_srqs_; });
}

bool Engine::AddAs(Client& client, run::QpId id) {
  if (!clients_.emplace(id, &client).second) return false;
  client.id_ = id;
  return true;
}

void Engine::AddManagement(Management& client) {
  AddAs(client, run::IdOf({}, wire::kManagementQpn));
  management_ = &client;
}

void Engine::Rewatch() { SetAlarm(kAtOnce); }

void Engine::Remove(Client& client) {
  if (clients_.erase(client.id_) == 0) return;
  if (&client == management_) management_ = nullptr;
  if (wire::IsSharedSrq(Value(run::QpnOf(client.id_)))) --shared_srqs_;
  qpns_.Retire(client.serial_);
  timers_.erase({client.wake_at_, client.id_});
}

// Deadlines move later with every ACK. That costs nothing here: the client is woken early.
void Engine::WakeAt(Client& client, Time deadline) {
  if (deadline >= client.wake_at_) return;
  timers_.insert({deadline, client.id_});
  timers_.erase({client.wake_at_, client.id_});
  client.wake_at_ = deadline;
}

void Engine::Persist(memory::DmaRange range, Persister::Done done) {
  const bool started =
      persister_.Start({memory::Pin(range), [this, done](memory::Persisted result) mutable {
                          const ProcessLock::HeldShard held(lock_, shard_);
                          // Destroyed under the lock too: race detectors do not understand
                          // reference counts.
                          std::exchange(done, nullptr)(result);
                          EndVerb();
                        }});
  if (started) return;
  // No thread could be started, so Progress runs the job once the transport has returned.
  unpersisted_.push_back({memory::Pin(range), std::move(done)});
}

void Engine::CatchUp() {
  for (int i = 0; i < kMostPasses && Progress(); ++i) {
  }
  port_->Transmit();
  EndVerb();
}

Engine::Polled Engine::Poll() {
  served_poll_.store(true, std::memory_order_relaxed);
  if (holds_ != nullptr) holds_->OnEmptyPoll();
  const bool rung = doorbells_ != nullptr && doorbells_->Answer();
  // The program polls again without having posted a reply, so the deferred ACKs go alone.
  port_->TransmitDue(now_);
  const bool found = Progress(/*polling=*/true);
  JudgePackets(/*polling=*/true);
  // An ACK may wait only while the thread is sure to look again soon.
  if (!on_standby_) port_->Transmit();
  EndVerb();
  if (answer_wait_.IsWaiting(now_)) return Polled::kAnswerDue;
  return found || rung ? Polled::kFound : Polled::kNothing;
}

void Engine::EndVerb() {
  port_->Transmit(net::Port::Urgency::kDeferred);
  if (const Time deadline = Deadline(); deadline < alarm_at_) SetAlarm(deadline);
}

void Engine::SuspendStandby(Time now) {
  no_standby_until_ = now + kNoStandbyPeriod;
  if (on_standby_ && alarm_at_ != kAtOnce) SetAlarm(kAtOnce);
}

// While the program polls whenever one-sided requests come, the thread would only get in its way.
void Engine::JudgePackets(bool polling) {
  const auto seen = std::exchange(seen_, {});
  // The checker is to see what a program does if the peer's WRITE comes late.
  if (seen.last_answer && polling && holds_ == nullptr) answer_wait_.OnCompleted(now_);
  if (seen.request && polling) answer_wait_.OnRequest(seen.one_sided, now_);
  if (!seen.one_sided) return;
  pollers_credit_ = std::clamp(pollers_credit_ + (polling ? 1 : -kCostOfMiss), 0, kMostCredit);
  if (polling) return;
  answer_wait_.OnMissed();
  missed_at_ = now_;
}

void Engine::AbandonInChild() {
  for (const auto& [id, client] : clients_) client->Orphan();
  port_.reset();
  membership_.links.reset();
  membership_.broker.reset();
  alarm_ = Fd();
}

run::PortState* Engine::PortAt(const wire::Address& address) {
  if (latest_port_->GidIndex(address)) return latest_port_;
  run::PortState* port = device_.Host().PortAt(address);
  if (port != nullptr) latest_port_ = port;
  return port;
}

Engine::Client* Engine::ClientFor(const run::PortState* port, wire::Qpn qpn, wire::Qpn reader) {
  if (qpn == wire::kManagementQpn) return management_;
  if (port == nullptr) return nullptr;
  auto found = clients_.find(run::IdOf(port->space, reader));
  if (reader != qpn) {
    if (found != clients_.end()) return found->second->Receiver(qpn);
    found = clients_.find(run::IdOf(port->space, qpn));
  }
  return found != clients_.end() ? found->second : nullptr;
}

void Engine::OnEcho(const wire::Route& route, const wire::Echo& echo) {
  Client* client =
      ClientFor(PortAt(route.destination), echo.destination, echo.via.value_or(echo.destination));
  if (!echo.is_answer) {
    port_->SendEcho(
        {route.destination, route.source},
        echo.Answer(client != nullptr ? client->EchoState() : wire::Echo::State::kAbsent,
                    Overflows(echo.source)));
  } else if (client != nullptr) {
    client->OnEcho(echo, now_);
  }
}

void Engine::OnStale(wire::CommId connection) {
  if (management_ != nullptr) management_->OnStale(connection);
}

void Engine::OnBrokerKilled() {
  if (management_ == nullptr) return;
  device_.Explain(
      {}, "the fabric's broker was killed: connections go on, but listeners get no more requests");
}

void Engine::OnFrame(const link::Frame& frame) {
  const wire::Route& route = frame.route;
  run::PortState* port = PortAt(route.destination);
  run::PortState& counting = port != nullptr ? *port : *latest_port_;
  if (frame.damaged) return device_.Count(counting, Counter::kIcrcErrors);
  if (frame.listener) {
    if (management_ != nullptr) management_->OnRoutedPacket(frame);
    return;
  }
  const std::optional<wire::Packet> packet = wire::Parse(frame.packet, frame.count);
  if (!packet) return device_.Count(counting, Counter::kMalformedPackets);
  if (route.destination.IsMulticast()) {
    for (const run::QpId member : groups_.Members({route.destination, frame.interface})) {
      if (packet->destination == wire::kMulticastQpn)
        clients_.at(member)->OnPacket(route, *packet, now_);
    }
    return;
  }
  Client* client = ClientFor(port, packet->destination, link::ReaderOf(frame.packet));
  if (client == nullptr) return device_.Count(counting, Counter::kStrayPackets, packet->count);
  client->OnPacket(route, *packet, now_);
  if (packet->opcode->IsResponse()) {
    seen_.last_answer = !client->HasUnfinishedSends();
  } else if (packet->opcode->IsLast()) {
    seen_.request = true;
    seen_.one_sided |= IsOneSided(*packet->opcode);
  }
}

bool Engine::Progress(bool polling) {
  now_ = Now();
  // Packets first: they may be the answers that a timer waits for.
  const bool received = port_->Receive(now_, polling);
  const bool late = received && !timers_.empty() && timers_.begin()->first < now_ - kLateness;
  for (int i = 0; late && i < kMostPasses && port_->Receive(now_, false);) ++i;
  port_->OnTimer(now_);
  if (holds_ != nullptr && holds_->Deadline() <= now_) holds_->OnTimer(now_);
  while (!timers_.empty() && timers_.begin()->first <= now_) {
    Client& client = *clients_.at(timers_.extract(timers_.begin()).value().second);
    client.wake_at_ = kNever;
    client.OnTimer(now_);
  }
  while (!unpersisted_.empty()) {
    const Persister::Job job = std::move(unpersisted_.back());
    unpersisted_.pop_back();
    job.Run();
  }
  return received;
}

void Engine::Run() {
  std::vector<pollfd> watched;
  AskForPromptWakeUps();
  unsigned spins = 0;
  for (Next next = Next::kSleep; next != Next::kStop;) {
    try {
      next = RunPass(watched, /*spinning=*/next == Next::kSpin);
    } catch (const std::exception&) {
      // Out of memory or threads. To the peer that is a lost packet, which it sends again.
      ++failed_passes_;
      continue;
    }
    if (next == Next::kSpin && ++spins % kSpinsPerLook == 0) poll(watched.data(), 1, 0);
    if (next == Next::kSleep) ppoll(watched.data(), watched.size(), nullptr, nullptr);
    while (next == Next::kStandby &&
           ppoll(watched.data(), watched.size(), &kStandbyPeriod, nullptr) == 0 &&
           lock_.WasPolled(shard_) && served_poll_.exchange(false, std::memory_order_relaxed)) {
    }
  }
}

Engine::Next Engine::RunPass(std::vector<pollfd>& watched, bool spinning) {
  const ProcessLock::HeldShard held(lock_, shard_, Purpose::kBackground);
  on_standby_ = false;
  Links().WakeUp();
  const bool polled_before = lock_.WasPolled(shard_);
  bool found = Progress(spinning);
  const Time end = now_ + kSpinPass;
  for (int i = 0; i < kMostPasses && spinning && !found && now_ < end; ++i) found = Progress(true);
  const bool polled_meanwhile = lock_.WasPolled(shard_);
  JudgePackets(polled_meanwhile);
  if (doorbells_ != nullptr) found |= doorbells_->Answer();
  if (!watched.empty() && watched.front().revents != 0) port_->ReadEvents();
  port_->TransmitDue(now_);
  if (stopping_) {
    port_->Close();
    return Next::kStop;
  }

  const bool polled = polled_before || polled_meanwhile;
  const bool missing = !answer_wait_.IsOn() && pollers_credit_ < kCreditForStandby &&
                       now_ < missed_at_ + kNoStandbyPeriod;
  on_standby_ = polled && now_ >= no_standby_until_ && !missing;
  const bool spins = !polled && busy_wait_.ShouldSpin(found);
  if (!spins) port_->Transmit();
  if (alarm_at_ <= now_) SetAlarm(Deadline());
  EndVerb();
  watched = {{Links().EventDescriptor(), POLLIN}, {*alarm_, POLLIN}};
  if (spins) return Next::kSpin;
  if (on_standby_) return Next::kStandby;
  if (doorbells_ != nullptr) {
    if (!doorbells_->Sleep(watched)) return Next::kSpin;
    EndVerb();  // For their deadline.
  }
  return Links().Sleep(watched) ? Next::kSleep : Next::kSpin;
}

Time Engine::Deadline() const {
  const Time always =
      std::min(port_->Deadline(), doorbells_ != nullptr ? doorbells_->Deadline() : kNever);
  // Polls run these timers. An alarm for each post or QP would bring the thread into their way.
  if (on_standby_) return always;
  return std::min({always, timers_.empty() ? kNever : timers_.begin()->first,
                   holds_ != nullptr ? holds_->Deadline() : kNever});
}

// Setting it also silences an alarm that has rung.
void Engine::SetAlarm(Time deadline) {
  alarm_at_ = deadline;
  const int64_t nanoseconds = deadline == kNever ? 0 : deadline.time_since_epoch().count();
  const itimerspec when{.it_value = {nanoseconds / std::nano::den, nanoseconds % std::nano::den}};
  timerfd_settime(*alarm_, TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace urxe::process
