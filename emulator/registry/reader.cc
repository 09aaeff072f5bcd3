#include "emulator/registry/reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "emulator/fabric/registry.h"

namespace urxe::device {
namespace {

using Kind = fabric::Note::Kind;

bool StandsFor(const RunState& run, const DeviceState& device, const DeviceName& name) {
  const std::span devices = run.Devices();
  const auto named = std::ranges::find(devices, name, &DeviceState::name);
  return &device == (named != devices.end() ? &*named : &devices.front());
}

fabric::Place PlaceOf(const RunState& run) { return {run.port.netdev.data(), run.port.udp_port}; }

// `kind` asks for the next deposit.
Result<> VisitDeposits(const fabric::Place& place, Kind kind, size_t least_size,
                       const std::function<void(fabric::Grant, Mapping)>& visit) {
  auto inquiry = fabric::Inquiry::Open(place);
  if (!inquiry) return Pass(inquiry);
  for (uint32_t next = 0;;) {
    auto deposit = inquiry->Ask({kind, next});
    if (!deposit) return Pass(deposit);
    if (!deposit->fd) return {};
    auto pages = fabric::MapDeposit(*deposit->fd, least_size);
    if (!pages) return Pass(pages);
    next = deposit->value + 1;
    visit(std::move(*deposit), std::move(*pages));
  }
}

std::vector<RecordSlot::Content> ReadLedger(const Mapping& pages) {
  auto& header = pages.As<LedgerHeader>();
  // It may have grown beyond the mapping meanwhile.
  const size_t mapped = (pages.Bytes().size() - sizeof(header)) / sizeof(RecordSlot);
  std::vector<RecordSlot::Content> contents(std::min(mapped, size_t{header.last_used} + 1));
  for (RecordId id = 1; id < contents.size(); ++id) {
    const auto content = header.Slots()[id].Read();
    if (content && content->node < RunState::kMostDevices &&
        content->record.index() < std::variant_size_v<Record>) {
      contents[id] = *content;
    }
  }
  return contents;
}

}  // namespace

Result<> VisitHolders(const fabric::Place& place, const std::function<void(const Holder&)>& visit) {
  return VisitDeposits(place, Kind::kNextLedger, sizeof(LedgerHeader) + sizeof(RecordSlot),
                       [&](fabric::Grant ledger, Mapping pages) {
                         visit({fcntl(*ledger.fd, F_GETOWN), ledger.value, pages.As<LedgerHeader>(),
                                ReadLedger(pages)});
                       });
}

Result<std::vector<LiveRun>> RunsOn(const fabric::Place& place) {
  std::vector<LiveRun> runs;
  return VisitDeposits(
             place, Kind::kNextRun, sizeof(RunState),
             [&](fabric::Grant run, Mapping state) {
               runs.push_back({fcntl(*run.fd, F_GETOWN), std::move(run.fd), std::move(state)});
             })
      .map([&] { return std::move(runs); });
}

Result<> VisitHoldings(const RunState& run, const DeviceState& device,
                       const std::function<void(const Holdings&)>& visit) {
  return VisitHolders(PlaceOf(run), [&](const Holder& holder) {
    std::array<bool, RunState::kMostDevices> wanted{};
    for (size_t node = 0; node < wanted.size(); ++node)
      wanted[node] = StandsFor(run, device, holder.header.devices[node]);
    Holdings holdings{holder.pid, holder.ledger};
    for (const auto& [node, record] : holder.contents)
      holdings.records.push_back(wanted[node] ? record : Record());
    visit(holdings);
  });
}

Result<Totals> FabricTotals(const RunState& run, const DeviceState& device) {
  auto answer = fabric::Inquiry::Open(PlaceOf(run)).and_then([](fabric::Inquiry inquiry) {
    return inquiry.Ask({Kind::kTallies});
  });
  if (!answer) return Pass(answer);
  Totals totals{};
  Tally tally{};
  for (off_t at = 0; pread(*answer->fd, &tally, sizeof(tally), at) == sizeof(tally);
       at += sizeof(tally)) {
    if (StandsFor(run, device, tally.device)) Accumulate(totals, tally.totals);
  }
  // Every run has counted the same link.
  constexpr auto kLinkDowned = static_cast<size_t>(transport::Counter::kLinkDowned);
  totals[kLinkDowned] = device.counters.All()[kLinkDowned];
  return totals;
}

}  // namespace urxe::device
