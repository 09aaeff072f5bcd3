// uverbs commands, by `write` and by `ioctl`, on a context with live objects or on a fresh one.
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/uverbs_commands.h"

namespace urxe::fuzz::uverbs_target {
namespace {

void PickProfile(Input& input) {
  Profile& profile = Device().profile;
  profile.Remove(input.Among(kCapabilities).capability);
  const auto quirks = input.Any<uint16_t>();
  const auto has = [&](int bit) { return (quirks >> bit & 1) != 0; };
  profile.quirks = {has(0), has(1), has(2), has(3), has(4), has(5), has(6), has(7), has(8)};
  if (has(9)) profile.gid_layout = GidLayout::kPaired;
}

Start Prepare() {
  StartHost();
  StartEngine();
  return {.longest_input = 512, .goals = {"writes accepted", "ioctls accepted"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  Verbs verbs(input.Either() ? Provider::kStock : Provider::kOurs);
  Station station(verbs, input);
  if (!input.Either()) station.Connect(input, station.receiver.number, station.sender.number);
  Objects objects(input, verbs, station);
  const int fresh = OpenUverbs();

  while (input.More()) {
    const int fd = input.Rarely() ? fresh : verbs.fd;
    switch (input.Below(16)) {
      case 15:
        PickProfile(input);
        break;
      case 14:
        Emulator().read(PickDescriptor(input, verbs.async_fd),
                        reinterpret_cast<void*>(objects.Pointer()), input.Near(16U));
        break;
      case 13:
        Settle();
        break;
      default:
        input.Pick({WriteCommand, CallMethod, InvokeCommand})(objects, fd);
    }
  }
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::uverbs_target
