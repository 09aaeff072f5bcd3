#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "emulator/memory/key_table.h"
#include "emulator/process/id_table.h"
#include "emulator/run/run_state.h"
#include "emulator/wire/numbers.h"
#include "kabi/uverbs.h"

namespace urxe::verbs {
class AddressHandle;
class SharedReceiveQueue;
struct XrcDomain;
}  // namespace urxe::verbs

namespace urxe::process {

// How many objects of one kind, or bytes, a process has.
class Quota {
 public:
  struct Return {
    void operator()(Quota* quota) const { quota->used_ -= amount; }

    uint32_t amount;
  };
  using Share = std::unique_ptr<Quota, Return>;

  Quota(run::DeviceState& device, std::string_view name, uint32_t Profile::*limit)
      : device_(device), name_(name), limit_(limit) {}

  Result<Share> Take(uint32_t amount = 1);

 private:
  run::DeviceState& device_;
  std::string_view name_;
  uint32_t Profile::*limit_;
  uint32_t used_ = 0;
};

// One of the run's devices, as this process sees it.
class Device {
 public:
  Device(run::RunState& run, run::DeviceState& state);
  Device(const Device&) = delete;

  const Profile& GetProfile() const { return state_.profile; }
  // As Profile::Require, and notes that they are used.
  Result<> Use(Capabilities wanted);
  run::DeviceState& State() { return state_; }
  run::RunState& Run() { return run_; }
  uint32_t Failures() const { return state_.failures; }
  // Refuses the verb if --fault says so.
  Result<> CheckNoFault(run::Verb verb) {
    const std::optional<int> error = Injected().Strike(run::FaultType::kVerb, verb);
    return error ? Refuse(*error, "--fault says so") : Result<>();
  }
  run::Faults& Injected() { return run_.faults; }
  Usage& Used() { return state_.usage; }
  uint32_t Node() const { return state_.node; }
  uint64_t Guid() const { return state_.guid; }
  const run::PortState& Port() const { return run_.port; }

  ib_uverbs_ex_query_device_resp Query() const { return Describe(GetProfile()); }
  ib_uverbs_ex_query_device_resp Describe(const Profile& profile) const;
  Result<ib_uverbs_query_port_resp> QueryPort(uint8_t port) const;

  void Count(transport::Counter counter, uint64_t amount = 1) {
    state_.counters.Add(counter, stripe_, amount);
  }

  // With --explain these print a line. A remark is about the consequence of an earlier cause.
  void Remark(std::optional<wire::Qpn> qp, std::string_view text) const;
  void Explain(std::optional<wire::Qpn> qp, std::string_view text) const;
  void Explain(std::optional<wire::Qpn> qp, run::Verb verb, const Refusal& refusal) const;

  memory::KeyTable keys;
  IdTable<verbs::AddressHandle> address_handles;
  IdTable<verbs::SharedReceiveQueue> shared_queues;
  std::map<std::pair<dev_t, ino_t>, std::weak_ptr<verbs::XrcDomain>>
      xrc_domains;  // By their files.
  Quota domains;
  Quota regions;
  Quota completion_queues;
  Quota queue_pairs;
  Quota receive_queues;
  Quota windows;
  Quota destinations;
  Quota device_memory;
  uint64_t responder_resources = 0;  // The sum of max_dest_rd_atomic.

 private:
  std::string Line(std::optional<wire::Qpn> qp, std::string_view text) const;

  run::RunState& run_;
  run::DeviceState& state_;
  size_t stripe_;
};

Result<> CheckPortNumber(uint32_t port);

}  // namespace urxe::process
