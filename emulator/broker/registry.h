#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "emulator/fabric/registry.h"
#include "emulator/run/run_state.h"

namespace urxe::broker {

// Keeps the record tables of the fabric's processes, and adds up the counters of its runs.
class Registry {
 public:
  static Result<Registry> Open(Fd listener);

  // Readable when there is something to serve.
  int Events() const { return *events_; }
  void Serve();
  void Admit(Fd connection);

 private:
  struct Client {
    Fd connection;
    Fd table;
    std::optional<uint32_t> number;  // Of the record table.
    Fd run_file;
    Mapping run;
  };

  using CountersByPort = std::map<run::PortName, run::Totals>;

  Registry(Fd listener, Fd events) : listener_(std::move(listener)), events_(std::move(events)) {}

  // False if the client has left.
  bool HandleRequest(Client& client);
  void AddTable(Client& client, Fd table);
  void SendTable(int connection, uint32_t first) const;
  void SendRun(int connection, uint32_t first) const;
  void SendCounters(int connection) const;
  void Forget(int connection);

  Fd listener_;
  Fd events_;
  std::map<int, Client> clients_;  // By connection.
  std::map<uint32_t, const Client*> tables_;
  CountersByPort of_ended_runs_;
};

}  // namespace urxe::broker
