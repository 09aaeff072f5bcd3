#include "emulator/broker/registry.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <span>

namespace urxe::broker {
namespace {

bool Watch(const Fd& events, int fd) {
  epoll_event event{EPOLLIN, {.fd = fd}};
  return epoll_ctl(*events, EPOLL_CTL_ADD, fd, &event) == 0;
}

bool HasHungUp(const Fd& connection) {
  pollfd watched{*connection};
  return poll(&watched, 1, 0) > 0;
}

void SendPublished(int connection, uint32_t number, int file) {
  if (!fabric::SendResponse(connection, number, file))
    fabric::SendRefusal(connection, Cannot("pass on a descriptor").value());
}

void AddRun(const Mapping& pages, std::map<run::PortName, run::Totals>& counters) {
  // Any of the run's programs can overwrite the counts.
  const run::HostState* host =
      run::RunState::IsIn(pages) ? pages.As<run::RunState>().Here() : nullptr;
  if (host == nullptr) return;
  const size_t count = std::min(size_t{host->device_count}, host->devices.size());
  for (const run::DeviceState& device : std::span(host->devices).first(count)) {
    for (uint8_t i = 0; i < std::min<size_t>(device.profile.phys_port_cnt, device.ports.size());
         ++i)
      run::Accumulate(counters[{device.name, i + 1U}], device.ports[i].counters.All());
  }
}

}  // namespace

Result<Registry> Registry::Open(Fd listener) {
  Fd events(epoll_create1(0));
  if (!events || !Watch(events, *listener)) return Cannot("watch the registry's socket");
  return Registry(std::move(listener), std::move(events));
}

void Registry::Serve() {
  epoll_event event{};
  if (epoll_wait(*events_, &event, 1, 0) != 1) return;
  if (event.data.fd == *listener_) return Admit(fabric::AcceptSameUser(*listener_));
  if (!HandleRequest(clients_.at(event.data.fd))) Forget(event.data.fd);
}

// Reads the first message at once, so that its file is published before any later client's query.
void Registry::Admit(Fd connection) {
  const int key = *connection;
  if (!connection || fcntl(key, F_SETFL, O_NONBLOCK) != 0 || !Watch(events_, key)) return;
  if (!HandleRequest(clients_[key] = {std::move(connection)})) Forget(key);
}

bool Registry::HandleRequest(Client& client) {
  fabric::RegistryMessage note{};
  auto file =
      fabric::ReceiveWithFd(*client.connection, std::as_writable_bytes(std::span(&note, 1)));
  if (!file) return file.error().error == ETIMEDOUT;  // It has sent nothing yet.
  using enum fabric::RegistryMessage::Kind;
  switch (note.kind) {
    case kRecordTable:
      if (!*file || client.table) return false;
      AddTable(client, std::move(*file));
      return true;
    case kRun:
      client.run = run::MapState(**file).value_or(Mapping());
      client.run_file = std::move(*file);
      return true;
    case kNextRecordTable:
      SendTable(*client.connection, note.number);
      return true;
    case kNextRun:
      SendRun(*client.connection, note.number);
      return true;
    case kCounters:
      SendCounters(*client.connection);
      return true;
  }
  return false;
}

// The lowest free number, so that those of the objects stay short.
void Registry::AddTable(Client& client, Fd table) {
  uint32_t number = 0;
  for (auto taken = tables_.begin(); taken != tables_.end() && taken->first == number; ++taken)
    ++number;
  client.table = std::move(table);
  client.number = number;
  tables_[number] = &client;
}

void Registry::SendTable(int connection, uint32_t first) const {
  auto next = tables_.lower_bound(first);
  // The client may know of an exit whose epoll event has not been handled here yet.
  while (next != tables_.end() && HasHungUp(next->second->connection)) ++next;
  if (next == tables_.end()) return SendPublished(connection, 0, -1);
  SendPublished(connection, next->first, *next->second->table);
}

// A run's number is that of its connection.
void Registry::SendRun(int connection, uint32_t first) const {
  for (const auto& [number, client] : clients_) {
    if (static_cast<uint32_t>(number) >= first && client.run_file && !HasHungUp(client.connection))
      return SendPublished(connection, number, *client.run_file);
  }
  SendPublished(connection, 0, -1);
}

void Registry::SendCounters(int connection) const {
  CountersByPort counters = of_ended_runs_;
  for (const auto& [key, client] : clients_) AddRun(client.run, counters);
  const Fd file(memfd_create("urxe-counters", 0));
  bool written = static_cast<bool>(file);
  for (const auto& [name, totals] : counters) {
    const run::PortTotals tally{name, totals};
    written = written && write(*file, &tally, sizeof(tally)) == sizeof(tally);
  }
  if (!written || !fabric::SendResponse(connection, 0, *file))
    fabric::SendRefusal(connection, Cannot("pass on the counters").value());
}

void Registry::Forget(int connection) {
  const auto client = clients_.extract(connection);
  AddRun(client.mapped().run, of_ended_runs_);
  if (const auto number = client.mapped().number) tables_.erase(*number);
}

}  // namespace urxe::broker
