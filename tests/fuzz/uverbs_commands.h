// uverbs commands, valid at first and then spoiled. Their pointers are confined after that.
#pragma once

#include <cstdint>

#include "tests/fuzz/arena.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/station.h"

namespace urxe::fuzz {

// What a command can name.
struct Objects {
  Objects(Input& its_input, Verbs& verbs, const Station& its_station);

  // Handles are small numbers, so a guess finds the objects of earlier commands.
  uint32_t Handle(uint32_t usual) { return input.Either() ? input.Near(input.Below(24)) : usual; }
  uint32_t Handle() { return input.Near(input.Below(24)); }
  uint32_t Pd() { return Handle(station.pd); }
  uint32_t Cq() { return Handle(station.cq.cq_handle); }
  uint32_t Srq() { return Handle(station.srq.srq_handle); }
  uint32_t Qp() { return Handle(station.sender.handle); }
  uint32_t Xrcd() { return Handle(station.xrc_domain); }
  int Channel() { return PickDescriptor(input, input.Either() ? channel : -1); }
  int AsyncFd() { return PickDescriptor(input, async_fd); }

  uint64_t Pointer() { return arena::Address(input.Near(arena::kStart)); }
  uint32_t Access() { return input.Near(input.Below(0x400) ^ kabi::kAccessLocalWrite); }
  uint8_t QpType() { return input.Near(input.Pick<uint8_t>({2, 3, 4, 9, 10, 8})); }
  // Our provider's part of a command that makes a queue.
  Data Queue();
  Data Greeting();

  Input& input;
  const Station& station;
  int async_fd;
  int channel;
  ib_uverbs_reg_mr_resp mr;
};

// The struct of a `write` command, and the driver's.
struct Command {
  bool IsExtended() const { return (number & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0; }

  uint32_t number;
  Data request;
  Data driver;
};

Command PickCommand(Objects& objects);

void WriteCommand(Objects& objects, int fd);
// These two go by `ioctl`.
void InvokeCommand(Objects& objects, int fd);
void CallMethod(Objects& objects, int fd);

}  // namespace urxe::fuzz
