#include "emulator/device/census.h"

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

Result<fabric::Inquiry> Inquire(const RunState& run) {
  return fabric::Inquiry::Open({run.port.netdev.data(), run.port.udp_port});
}

Result<std::vector<Record>> ReadLedger(int file, const RunState& run, const DeviceState& device) {
  auto pages = fabric::MapDeposit(file, sizeof(LedgerHeader) + sizeof(RecordSlot));
  if (!pages) return Pass(pages);
  auto& header = pages->As<LedgerHeader>();
  std::array<bool, RunState::kMostDevices> wanted{};
  for (size_t node = 0; node < wanted.size(); ++node)
    wanted[node] = StandsFor(run, device, header.devices[node]);

  // It may have grown beyond the mapping meanwhile.
  const size_t mapped = (pages->Bytes().size() - sizeof(header)) / sizeof(RecordSlot);
  std::vector<Record> records(std::min(mapped, size_t{header.last_used} + 1));
  for (RecordId id = 1; id < records.size(); ++id) {
    const auto content = header.Slots()[id].Read();
    if (content && content->node < wanted.size() && wanted[content->node] &&
        content->record.index() < std::variant_size_v<Record>) {
      records[id] = content->record;
    }
  }
  return records;
}

}  // namespace

Result<> VisitHoldings(const RunState& run, const DeviceState& device,
                       const std::function<void(const Holdings&)>& visit) {
  auto inquiry = Inquire(run);
  if (!inquiry) return Pass(inquiry);
  for (uint32_t next = 0;;) {
    auto ledger = inquiry->Ask({Kind::kNextLedger, next});
    if (!ledger) return Pass(ledger);
    if (!ledger->fd) return {};
    auto records = ReadLedger(*ledger->fd, run, device);
    if (!records) return Pass(records);
    visit({fcntl(*ledger->fd, F_GETOWN), ledger->value, std::move(*records)});
    next = ledger->value + 1;
  }
}

Result<Totals> FabricTotals(const RunState& run, const DeviceState& device) {
  auto answer =
      Inquire(run).and_then([](fabric::Inquiry inquiry) { return inquiry.Ask({Kind::kTallies}); });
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
