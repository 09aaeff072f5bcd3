// The file of `urxe cluster --nodes`.
#include <algorithm>

#include "tests/fuzz/target.h"
#include "tools/commands/cluster/description.h"

namespace urxe::fuzz::descriptions_target {
namespace {

Start Prepare() {
  return {.longest_input = 512,
          .seeds = {"version = 1\n[[host]]\nname = \"a\"\ncount = 2\nnics = 2\n",
                    "version = 1\n[[host]]\nsockets = 2\nprofile = \"efa\"\n"
                    "nics = [{name = \"n\", socket = 1, switch = 3}]\ngpus = [{}]\n"},
          .words = {"[[host]]\n", "[[host.nics]]\n", "gpus", "socket", "switch", "profile", "64",
                    "-1", "9223372036854775807", "\r\n"},
          .goals = {"hosts", "refusals"}};
}

void Fuzz(Input& input) {
  // With a profile given, the file cannot name another to be read.
  const auto groups = cluster::ParseDescription(input.Rest(), "file", {.loaded = FullProfile()});
  if (!groups) {
    const std::string& cause = groups.error().cause;
    Require(cause.starts_with("file:") && std::ranges::count(cause, '\n') == 0,
            "a refusal is not one line with its place");
    return Count("refusals");
  }
  size_t hosts = 0;
  for (const auto& [machine, count, line] : *groups) {
    hosts += count;
    Require(!machine.devices.empty() && machine.name.find('/') == std::string::npos,
            "a host cannot be made");
    for (const launch::DeviceChoice& device : machine.devices)
      Require(device.slot.socket < machine.sockets, "a NIC is on no socket");
  }
  Require(hosts >= 1 && hosts <= run::kMostHosts, "the number of hosts is out of range");
  Count("hosts", hosts);
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::descriptions_target
