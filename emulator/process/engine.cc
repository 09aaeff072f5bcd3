#include "emulator/process/engine.h"

#include <sys/timerfd.h>

#include <exception>

#include "emulator/check/checker.h"
#include "emulator/os/thread.h"
#include "emulator/wire/cm_message.h"

namespace urxe::process {
namespace {

using transport::Counter;
using Ask = fabric::Request::Kind;
using Purpose = ProcessLock::Purpose;

// A packet, or a deferred ACK, waits at most twice this long when a program stops polling.
constexpr timespec kStandbyPeriod{.tv_nsec = 500'000};
// A timer that is this late shows that this process was descheduled.
constexpr auto kLateness = std::chrono::milliseconds(1);
// Bounds a loop that drains the links, because peers may still be sending.
constexpr int kMostPasses = 64;
constexpr auto kNoStandbyPeriod = std::chrono::milliseconds(10);

// A target of these may spin on its memory, or do nothing at all.
bool IsOneSided(const wire::Opcode& opcode) {
  return !opcode.IsResponse() && opcode.operation != wire::Operation::kSend && opcode.IsLast() &&
         !opcode.Has(wire::kImmediate);
}

}  // namespace

Engine::Engine(ProcessLock& lock, net::Clock clock, Device& device,
               net::Fabric::Membership membership)
    : lock_(lock), clock_(clock), device_(device), membership_(std::move(membership)) {}

Result<std::unique_ptr<Engine>> Engine::Start(ProcessLock& lock, net::Fabric& fabric,
                                              Device& device, const run::RunDirectory& directory) {
  auto joined = fabric.Join();
  if (!joined) return Pass(joined);
  auto pending_acks = joined->broker->AskForMemory<fabric::PendingAcks>(Ask::kPendingAcks);
  if (!pending_acks) return Pass(pending_acks);
  auto history =
      joined->broker->AskForMemory<fabric::QpnHistory>(Ask::kQpnHistory, joined->first_range);
  if (!history) return Pass(history);

  auto engine = std::make_unique<Engine>(lock, fabric.GetClock(), device, std::move(*joined));
  net::Port::Client& client = *engine;
  engine->port_ = std::make_unique<net::Port>(engine->Links(), engine->clock_, client, device.Run(),
                                              directory, std::move(*pending_acks));
  engine->qpns_.AddRange(engine->FirstRange(), std::move(*history));
  if (check::Checker* checker = check::Checker::OfProcess()) {
    auto qps = engine->Broker().AskForMemory<fabric::QpDirectory>(Ask::kQpDirectory);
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
    const ProcessLock::Held held(lock_);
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

Result<wire::Qpn> Engine::Add(Client& client) {
  if (qpns_.IsCrowded(clients_.size() + 1)) {
    if (auto borrowed = BorrowRange(); !borrowed) return Pass(borrowed);
  }
  const wire::Qpn qpn = qpns_.Take([&](wire::Qpn each) { return clients_.contains(each); });
  clients_.emplace(qpn, &client);
  device_.Injected().OnQpCreated(qpn);
  return qpn;
}

void Engine::AddManagement(Management& client) {
  clients_[wire::kManagementQpn] = management_ = &client;
}

void Engine::Rewatch() { SetAlarm(kAtOnce); }

void Engine::Remove(wire::Qpn qpn) {
  if (qpn == wire::kManagementQpn) {
    management_ = nullptr;
  } else {
    qpns_.Retire(qpn);
  }
  timers_.erase({clients_.extract(qpn).mapped()->wake_at_, qpn});
}

// Deadlines move later with every ACK. That costs nothing here: the client is woken early.
void Engine::WakeAt(Client& client, wire::Qpn qpn, Time deadline) {
  if (deadline >= client.wake_at_) return;
  timers_.insert({deadline, qpn});
  timers_.erase({client.wake_at_, qpn});
  client.wake_at_ = deadline;
}

void Engine::Persist(memory::DmaRange range, Persister::Done done) {
  const bool started =
      persister_.Start({memory::Pin(range), [this, done](memory::Persisted result) mutable {
                          const ProcessLock::Held held(lock_);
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

bool Engine::Poll() {
  if (holds_ != nullptr) holds_->OnEmptyPoll();
  // The program polls again without having posted a reply, so the deferred ACKs go alone.
  port_->Transmit();
  const bool found = Progress(/*polling=*/true);
  // An ACK may wait only while the thread is sure to look again soon.
  if (!on_standby_) port_->Transmit();
  EndVerb();
  return poll_backoff_.KeepsCpu(found);
}

void Engine::EndVerb() {
  port_->Transmit(net::Port::Urgency::kDeferred);
  if (const Time deadline = Deadline(); deadline < alarm_at_) SetAlarm(deadline);
}

void Engine::SuspendStandby(Time now) {
  no_standby_until_ = now + kNoStandbyPeriod;
  if (on_standby_ && alarm_at_ != kAtOnce) SetAlarm(kAtOnce);
}

void Engine::AbandonInChild() {
  for (const auto& [qpn, client] : clients_) client->Orphan();
  port_.reset();
  membership_.links.reset();
  membership_.broker.reset();
  alarm_ = Fd();
}

void Engine::OnEcho(const wire::Route& route, const wire::Echo& echo) {
  const auto found = clients_.find(echo.destination);
  Client* client = found != clients_.end() ? found->second : nullptr;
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
  if (frame.damaged) return device_.Count(Counter::kIcrcErrors);
  if (frame.listener) {
    if (management_ != nullptr) management_->OnRoutedPacket(frame);
    return;
  }
  const std::optional<wire::Packet> packet = wire::Parse(frame.packet);
  if (!packet) return device_.Count(Counter::kMalformedPackets);
  if (route.destination.IsMulticast()) {
    for (const wire::Qpn member : groups_.Members(route.destination)) {
      if (packet->destination == wire::kMulticastQpn)
        clients_.at(member)->OnPacket(route, *packet, now_);
    }
    return;
  }
  const auto client = clients_.find(packet->destination);
  if (client == clients_.end()) return device_.Count(Counter::kStrayPackets);
  if (IsOneSided(*packet->opcode)) SuspendStandby(now_);
  client->second->OnPacket(route, *packet, now_);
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
  for (Next next = Next::kSleep; next != Next::kStop;) {
    try {
      next = RunPass(watched);
    } catch (const std::exception&) {
      // Out of memory or threads. To the peer that is a lost packet, which it sends again.
      ++failed_passes_;
      continue;
    }
    if (next == Next::kSpin) poll(watched.data(), 1, 0);
    if (next == Next::kSleep) ppoll(watched.data(), watched.size(), nullptr, nullptr);
    while (next == Next::kStandby &&
           ppoll(watched.data(), watched.size(), &kStandbyPeriod, nullptr) == 0 &&
           lock_.WasPolled()) {
    }
  }
}

Engine::Next Engine::RunPass(std::vector<pollfd>& watched) {
  const ProcessLock::Held held(lock_, Purpose::kBackground);
  on_standby_ = false;
  Links().WakeUp();
  const bool found = Progress();
  if (!watched.empty() && watched.front().revents != 0) port_->ReadEvents();
  port_->Transmit();
  if (stopping_) {
    port_->Close();
    return Next::kStop;
  }

  const bool polled = lock_.WasPolled();
  on_standby_ = polled && now_ >= no_standby_until_;
  if (alarm_at_ <= now_) SetAlarm(Deadline());
  EndVerb();
  watched = {{Links().EventDescriptor(), POLLIN}, {*alarm_, POLLIN}};
  if (on_standby_) return Next::kStandby;
  if (!polled && busy_wait_.ShouldSpin(found)) return Next::kSpin;
  return Links().Sleep(watched) ? Next::kSleep : Next::kSpin;
}

Time Engine::Deadline() const {
  // While the program polls, an alarm for each post would cost more than all else.
  const Time holds = holds_ != nullptr && !on_standby_ ? holds_->Deadline() : kNever;
  return std::min({timers_.empty() ? kNever : timers_.begin()->first, port_->Deadline(), holds});
}

// Setting it also silences an alarm that has rung.
void Engine::SetAlarm(Time deadline) {
  alarm_at_ = deadline;
  const int64_t nanoseconds = deadline == kNever ? 0 : deadline.time_since_epoch().count();
  const itimerspec when{.it_value = {nanoseconds / std::nano::den, nanoseconds % std::nano::den}};
  timerfd_settime(*alarm_, TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace urxe::process
