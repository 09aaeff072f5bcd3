#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "emulator/memory/key_table.h"
#include "emulator/os/shard.h"
#include "emulator/process/id_table.h"
#include "emulator/process/quota.h"
#include "emulator/run/run_state.h"
#include "emulator/wire/numbers.h"
#include "kabi/uverbs.h"

namespace urxe::verbs {
class AddressHandle;
class SharedReceiveQueue;
class XrcDomain;
}  // namespace urxe::verbs

namespace urxe::process {

// One of the host's devices, as this process sees it.
class Device {
 public:
  Device(run::RunState& run, run::HostState& host, run::DeviceState& state, Ledger& ledger);
  Device(const Device&) = delete;

  const Profile& GetProfile() const { return state_.profile; }
  // As Profile::Require, and notes that they are used.
  Result<> Use(Capabilities wanted);
  run::DeviceState& State() const { return state_; }
  run::RunState& Run() const { return run_; }
  run::HostState& Host() const { return host_; }
  uint32_t Failures() const { return state_.failures; }
  // Refuses the verb if --fault says so.
  Result<> CheckNoFault(run::Verb verb) {
    const std::optional<int> error = Strike(run::FaultType::kVerb, verb);
    return error ? Refuse(*error, "--fault says so") : Result<>();
  }
  std::optional<int> Strike(run::FaultType type, run::Verb verb = run::Verb::kUnnamed) {
    return Injected().Strike({&host_.name, &state_.name}, type, verb);
  }
  run::Faults& Injected() { return run_.faults; }
  Usage& Used() { return state_.usage; }
  uint32_t Node() const { return state_.node; }
  uint64_t Guid() const { return state_.guid; }
  // It must have a port of that number.
  run::PortState& Port(uint8_t number) const { return state_.ports[number - 1]; }

  ib_uverbs_ex_query_device_resp Query() const { return Describe(GetProfile()); }
  ib_uverbs_ex_query_device_resp Describe(const Profile& profile) const;
  Result<ib_uverbs_query_port_resp> QueryPort(uint8_t number) const;

  void Count(run::PortState& port, transport::Counter counter, uint64_t amount = 1) const {
    port.counters.Add(counter, stripe_, amount);
  }

  // With --explain these print a line. A remark is about the consequence of an earlier cause.
  void Remark(std::optional<wire::Qpn> qp, std::string_view text) const;
  void Explain(std::optional<wire::Qpn> qp, std::string_view text) const;
  void Explain(std::optional<wire::Qpn> qp, run::Verb verb, const Refusal& refusal) const;

  memory::KeyTable keys;
  IdTable<verbs::AddressHandle> address_handles;
  IdTable<verbs::SharedReceiveQueue> shared_queues;
  std::map<uint64_t, std::weak_ptr<verbs::XrcDomain>> xrc_domains;  // By their ledger's serial.
  std::array<uint32_t, kMostShards> qps_in_shard{};
  std::map<link::Group, uint32_t> qps_in_group;
  Quota domains;
  Quota regions;
  Quota completion_queues;
  Quota queue_pairs;
  Quota receive_queues;
  Quota windows;
  Quota destinations;
  Quota device_memory;
  Quota responder_resources;  // The sum of max_dest_rd_atomic.

 private:
  std::string Line(std::optional<wire::Qpn> qp, std::string_view text) const;

  run::RunState& run_;
  run::HostState& host_;
  run::DeviceState& state_;
  size_t stripe_;
};

}  // namespace urxe::process
