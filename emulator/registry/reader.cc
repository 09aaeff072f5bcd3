#include "emulator/registry/reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "emulator/fabric/registry.h"

namespace urxe::registry {
namespace {

using Kind = fabric::RegistryMessage::Kind;

bool StandsFor(const run::HostState& host, const run::DeviceState& device, const run::Name& name) {
  const std::span devices = host.Devices();
  const auto named = std::ranges::find(devices, name, &run::DeviceState::name);
  return &device == (named != devices.end() ? &*named : &devices.front());
}

fabric::FabricId PlaceOf(const run::HostState& host) { return {host.netdev.data(), host.udp_port}; }

// `kind` asks for the next published file.
Result<> VisitPublished(const fabric::FabricId& place, Kind kind, size_t least_size,
                        const std::function<void(fabric::Response, Mapping)>& visit) {
  auto query = fabric::RegistryQuery::Open(place);
  if (!query) return Pass(query);
  for (uint32_t next = 0;;) {
    auto published = query->Ask({kind, next});
    if (!published) return Pass(published);
    if (!published->fd) return {};
    auto pages = fabric::MapPublished(*published->fd, least_size);
    if (!pages) return Pass(pages);
    next = published->value + 1;
    visit(std::move(*published), std::move(*pages));
  }
}

std::vector<RecordSlot::Content> ReadTable(const Mapping& pages) {
  auto& header = pages.As<RecordTableHeader>();
  // It may have grown beyond the mapping meanwhile.
  const size_t mapped = (pages.Bytes().size() - sizeof(header)) / sizeof(RecordSlot);
  std::vector<RecordSlot::Content> contents(std::min(mapped, size_t{header.last_used} + 1));
  for (RecordId id = 1; id < contents.size(); ++id) {
    const auto content = header.Slots()[id].Read();
    if (content && content->node < run::DeviceState::kMostPerHost &&
        content->record.index() < std::variant_size_v<Record>) {
      contents[id] = *content;
    }
  }
  return contents;
}

}  // namespace

Result<> VisitProcesses(const fabric::FabricId& place,
                        const std::function<void(const ProcessRecords&)>& visit) {
  return VisitPublished(place, Kind::kNextRecordTable,
                        sizeof(RecordTableHeader) + sizeof(RecordSlot),
                        [&](fabric::Response table, Mapping pages) {
                          visit({fcntl(*table.fd, F_GETOWN), table.value,
                                 pages.As<RecordTableHeader>(), ReadTable(pages)});
                        });
}

Result<std::vector<LiveRun>> RunsOn(const fabric::FabricId& place) {
  std::vector<LiveRun> runs;
  return VisitPublished(
             place, Kind::kNextRun, sizeof(run::RunState),
             [&](fabric::Response run, Mapping state) {
               if (!run::RunState::IsIn(state) || state.As<run::RunState>().Here() == nullptr)
                 return;
               runs.push_back({fcntl(*run.fd, F_GETOWN), std::move(run.fd), std::move(state)});
             })
      .map([&] { return std::move(runs); });
}

Result<> VisitDeviceRecords(const run::HostState& host, const run::DeviceState& device,
                            const std::function<void(const DeviceRecords&)>& visit) {
  return VisitProcesses(PlaceOf(host), [&](const ProcessRecords& owner) {
    std::array<bool, run::DeviceState::kMostPerHost> wanted{};
    for (size_t node = 0; node < wanted.size(); ++node)
      wanted[node] = StandsFor(host, device, owner.header.devices[node]);
    DeviceRecords owned{owner.pid, owner.table};
    for (const auto& [node, record] : owner.contents)
      owned.records.push_back(wanted[node] ? record : Record());
    visit(owned);
  });
}

Result<run::Totals> FabricTotals(const run::HostState& host, const run::DeviceState& device,
                                 uint32_t port) {
  auto answer =
      fabric::RegistryQuery::Open(PlaceOf(host)).and_then([](fabric::RegistryQuery query) {
        return query.Ask({Kind::kCounters});
      });
  if (!answer) return Pass(answer);
  run::Totals totals{};
  run::PortTotals tally{};
  for (off_t at = 0; pread(*answer->fd, &tally, sizeof(tally), at) == sizeof(tally);
       at += sizeof(tally)) {
    if (tally.port.number == port && StandsFor(host, device, tally.port.device))
      run::Accumulate(totals, tally.totals);
  }
  // Every run has counted the same link.
  constexpr auto kLinkDowned = static_cast<size_t>(transport::Counter::kLinkDowned);
  totals[kLinkDowned] = device.ports.at(port - 1).counters.All()[kLinkDowned];
  return totals;
}

}  // namespace urxe::registry
