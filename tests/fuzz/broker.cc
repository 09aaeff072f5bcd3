// A fresh broker, and members that send it anything: requests, notes, packets, and the pending ACKs
// and disconnects, tables of records and states of runs that they share with it. `rdma` then reads
// what it has kept.
#include <sys/mman.h>

#include "emulator/fabric/pending_acks.h"
#include "emulator/fabric/pending_disconnects.h"
#include "emulator/fabric/registry.h"
#include "emulator/link/udp_socket.h"
#include "emulator/registry/records.h"
#include "tests/fuzz/cm_messages.h"
#include "tests/fuzz/cm_program.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/nldev_requests.h"
#include "tests/fuzz/peer.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz::broker_target {
namespace {

using Kind = fabric::Request::Kind;

template <typename T>
void ScribbleOn(Input& input, T& shared) {
  input.Scribble(std::as_writable_bytes(std::span(&shared, 1)));
}

wire::Route PickRoute(Input& input) { return {wire::Address::LoopbackV4(), PickAddress(input)}; }

void Fill(Input& input, fabric::PendingAcks& pending_acks) {
  for (fabric::PendingAcks::Page& page : pending_acks.pages) {
    page.count = input.Near(1U);
    page.replies[0] = {PickRoute(input), input.Near<uint8_t>(16)};
    ScribbleOn(input, page.replies[0]);
  }
}

void Fill(Input& input, fabric::PendingDisconnects& disconnects) {
  // Any more would be as many as there is room for, and take milliseconds.
  disconnects.ever_used = input.Rarely() && input.Rarely() ? input.Any<uint32_t>() : 1;
  wire::CmMessage last_message = PickCmMessage(input);
  last_message.remote_id = wire::CommId{input.Below(2)};
  disconnects.entries[0].Set(PickRoute(input), last_message);
  ScribbleOn(input, disconnects.entries[0]);
}

registry::Record PickRecord(Input& input) {
  const auto id = [&] { return input.Near(input.Below(8)); };
  const registry::CmIdRecord::End end{input.Pick<uint16_t>({AF_INET, AF_INET6, 0})};
  return input.Pick<registry::Record>(
      {registry::ContextRecord{}, registry::PdRecord{id()}, registry::PdUserRecord{1},
       registry::MrRecord{1}, registry::CqRecord{1}, registry::SrqRecord{1, 2},
       registry::QpRecord{.pd = 1, .srq = id(), .type = 2, .port = 1},
       registry::CmIdRecord{end, end, 1}});
}

constexpr size_t kSlots = 8;

void Fill(Input& input, registry::RecordTableHeader& table) {
  table.devices[0] = Device().name;
  ScribbleOn(input, table.devices[0]);
  const uint32_t used = input.Below(kSlots);
  table.last_used = input.Near(used);
  for (registry::RecordSlot& slot : std::span(table.Slots() + 1, used)) {
    slot.Write(input.Near(0U), PickRecord(input));
    ScribbleOn(input, slot);
  }
}

void Fill(Input& input, run::RunState& run) {
  run.host_count = input.Near(1U);
  run.first_host.devices[0].profile.phys_port_cnt = input.Near<uint8_t>(1);
  run.first_host.device_count = input.Near(1U);
  run.first_host.devices[0].name = input.Scribbled(Device().name);
  ScribbleOn(input, run.first_host.devices[0].ports[0].counters);
}

// Mostly of the right size.
template <typename Content>
Fd FileOf(Input& input, size_t size = sizeof(Content)) {
  Fd file(memfd_create("fuzz", 0));
  Must(Resize(*file, static_cast<off_t>(size)));
  Fill(input, Must(Mapping::Shared(*file, 0, size)).template As<Content>());
  Require(ftruncate(*file, input.Near(size) % (2 * size)) == 0, "a file cannot be cut");
  return file;
}

class Members {
 public:
  explicit Members(Input& input) : input_(input) {}

  void Step() {
    using M = Members;
    (this->*input_.Pick({&M::Request, &M::Note, &M::Packet, &M::Inquire, &M::Request, &M::Leave,
                         &M::Wait}))();
    if (!input_.Rarely()) Settle();
  }

 private:
  // Connects it if need be.
  Fd& Among(std::span<Fd> connections, const fabric::BrokerAddress& address) {
    Fd& connection = input_.Among(connections);
    if (connection) return connection;
    connection = Must(fabric::Connect(address, SOCK_NONBLOCK));
    if (connections.data() == members_.data()) Must(fabric::ReceiveAnswer(*connection));
    return connection;
  }

  void Request() {
    const Fd& member = Among(members_, fabric::BrokerAddress(kPlace));
    const Kind kind = input_.Either() ? static_cast<Kind>(input_.Below(16)) : Kind::kBind;
    const auto flags = input_.Any<uint8_t>();
    const auto has = [&](int bit) { return (flags >> bit & 1) != 0; };
    Data request =
        BytesOf(fabric::Request{kind,
                                {input_.Near(1 ^ input_.Below(4)), CmProgram::PickPortSpace(input_),
                                 has(4) ? uint16_t{0} : CmProgram::kPort, PickAddress(input_),
                                 has(0), has(1), has(2), !has(3)}});
    input_.Spoil(request);
    fabric::SendWithFd(*member, request, input_.Rarely() ? netlink_ : -1);
    if (input_.Rarely()) return;
    auto answer = fabric::ReceiveAnswer(*member);
    Count(answer ? "grants" : "refusals");
    if (!answer) return;
    if (kind == Kind::kPendingAcks) Share<fabric::PendingAcks>(answer->fd);
    if (kind == Kind::kPendingDisconnects) Share<fabric::PendingDisconnects>(answer->fd);
    if (kind == Kind::kEvents) events_ = std::move(answer->fd);
  }

  template <typename Content>
  void Share(const Fd& file) {
    if (const auto pages = fabric::MapPublished(*file, sizeof(Content)))
      Fill(input_, pages->template As<Content>());
  }

  void Note() {
    const Fd& client = Among(registry_clients_, fabric::RegistryAddress(kPlace));
    const auto kind = static_cast<fabric::RegistryMessage::Kind>(input_.Near(input_.Below(5)));
    Data note = BytesOf(fabric::RegistryMessage{kind, input_.Near(0U)});
    input_.Spoil(note);
    using registry::RecordTableHeader;
    const Fd file =
        input_.Rarely() ? Fd(input_.Either() ? socket(AF_UNIX, SOCK_DGRAM, 0) : -1)
        : (kind == fabric::RegistryMessage::Kind::kRun) != input_.Rarely()
            ? FileOf<run::RunState>(input_)
            : FileOf<RecordTableHeader>(
                  input_, sizeof(RecordTableHeader) + kSlots * sizeof(registry::RecordSlot));
    fabric::SendWithFd(*client, note, *file);
  }

  void Packet() {
    wire::CmMessage message = PickCmMessage(input_);
    message.local_id = wire::CommId{input_.Below(3)};
    message.remote_id = wire::CommId{input_.Near(input_.Below(2))};
    peer_.Send(input_, Spoiled(input_, message), wire::Address::LoopbackV4());
  }

  void Inquire() {
    const Data request = PickNldevRequest(input_);
    Emulator().write(netlink_, request.data(), request.size());
    CheckAnswers(netlink_);
  }

  void Leave() {
    (input_.Either() ? input_.Among(registry_clients_) : input_.Among(members_)) = Fd();
  }
  void Wait() { PassTime(input_); }

  Input& input_;
  Peer peer_;
  int netlink_ = OpenNetlink();
  std::array<Fd, 3> members_;
  std::array<Fd, 3> registry_clients_;
  Fd events_;
};

Start Prepare() {
  StartHost();
  return {.longest_input = 384, .goals = {"grants", "netlink answers"}};
}

void Fuzz(Input& input) {
  RestartBroker();
  {
    const Episode episode;
    Members members(input);
    while (input.More()) members.Step();
  }
  Elapse(std::chrono::minutes(1));
  Must(fabric::BrokerClient::Join(kPlace));
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::broker_target
