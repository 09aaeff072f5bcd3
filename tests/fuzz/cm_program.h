#pragma once

#include <array>
#include <cstdint>

#include "emulator/wire/address.h"
#include "kabi/ucma.h"
#include "tests/fuzz/input.h"

namespace urxe::fuzz {

// A program with two rdma_cm channels. Its commands are valid at first, and then spoiled.
class CmProgram {
 public:
  static constexpr uint16_t kPort = 7471;

  explicit CmProgram(Input& input);
  CmProgram(const CmProgram&) = delete;
  // Closes the channels, and waits until their connections are forgotten.
  ~CmProgram();

  static uint16_t PickPortSpace(Input& input);

  // These make an id, and take it that far.
  void Listen();
  void Connect(uint16_t port);
  // Takes an event, and mostly answers it as librdmacm would.
  void TakeEvent();
  void AnyCommand();

 private:
  template <typename Request>
  bool Write(uint32_t number, Request request);
  uint32_t Id() { return input_.Either() ? input_.Near(input_.Below(8)) : latest_id_; }
  rdma_ucm_create_id PickKindOfId();
  void CreateId();
  sockaddr_in6 Address(uint16_t port);
  // With its size.
  std::pair<__kernel_sockaddr_storage, uint16_t> LongAddress(uint16_t port);
  rdma_ucm_conn_param Parameters(uint32_t qpn = 0x4001);

  Input& input_;
  std::array<int, 2> channels_;
  rdma_ucm_create_id usual_id_;  // Only ids of one kind can meet.
  uint32_t latest_id_ = 0;
};

}  // namespace urxe::fuzz
