#ifndef URXE_EMULATOR_DEVICE_DEVICE_H_
#define URXE_EMULATOR_DEVICE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "emulator/device/run_state.h"
#include "emulator/memory/key_table.h"
#include "emulator/wire/numbers.h"
#include "kabi/uverbs.h"

namespace urxe::device {

// How many objects of one kind a process has.
class Quota {
 public:
  struct Return {
    void operator()(Quota* quota) const { --quota->used_; }
  };
  using Share = std::unique_ptr<Quota, Return>;

  Quota(std::string_view name, const uint32_t& limit) : name_(name), limit_(limit) {}

  Result<Share> Take();

 private:
  std::string_view name_;
  const uint32_t& limit_;
  uint32_t used_ = 0;
};

// One of the run's devices, as this process sees it.
class Device {
 public:
  Device(const RunState& run, DeviceState& state);
  Device(const Device&) = delete;

  const Profile& Abilities() const { return state_.profile; }
  uint32_t Node() const { return state_.node; }
  uint64_t Guid() const { return state_.guid; }
  const PortState& Port() const { return run_.port; }

  ib_uverbs_ex_query_device_resp Query() const;
  Result<ib_uverbs_query_port_resp> QueryPort(uint8_t port) const;

  void Count(transport::Counter counter) { state_.counters.Add(counter, stripe_); }

  // With --explain these print a line.
  void Explain(std::optional<wire::Qpn> qp, std::string_view text) const;
  void Explain(std::optional<wire::Qpn> qp, std::string_view verb, const Refusal& refusal) const;

  memory::KeyTable keys;
  Quota domains;
  Quota regions;
  Quota completion_queues;
  Quota queue_pairs;

 private:
  const RunState& run_;
  DeviceState& state_;
  size_t stripe_;
};

Result<> CheckPortNumber(uint32_t port);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_DEVICE_H_
