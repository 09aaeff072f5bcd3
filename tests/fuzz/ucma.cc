// rdma_cm's commands, from a program that listens and connects to itself.
#include "tests/fuzz/cm_program.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz::ucma_target {
namespace {

// Up to a connection's whole life.
void TakeEvents(Input& input, CmProgram& program) {
  for (uint32_t left = input.Below(6); left > 0; --left) {
    Settle();
    program.TakeEvent();
  }
}

Start Prepare() {
  StartHost();
  StartEngine();
  return {.longest_input = 384, .goals = {"cm_rx_msgs/rtu", "cm_rx_msgs/sidr_rep"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  CmProgram program(input);
  if (!input.Rarely()) program.Listen();
  while (input.More()) {
    switch (input.Below(10)) {
      case 0:
      case 1:
        TakeEvents(input, program);
        break;
      case 2:
        program.Listen();
        break;
      case 3:
        program.Connect(CmProgram::kPort);
        TakeEvents(input, program);
        break;
      case 4:
        PassTime(input);
        break;
      default:
        program.AnyCommand();
    }
  }
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::ucma_target
