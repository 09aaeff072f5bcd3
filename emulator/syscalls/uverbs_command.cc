#include "emulator/syscalls/uverbs_command.h"

#include <cerrno>

#include "kabi/uverbs.h"

namespace urxe::syscalls {
namespace {

tl::unexpected<Refusal> WrongLength() {
  return Refuse(EINVAL, "the command's header and its length disagree");
}
tl::unexpected<Refusal> TooShort() {
  return Refuse(ENOSPC, "the command or its response is too short");
}
tl::unexpected<Refusal> Unwritable() { return Refuse(EFAULT, "the response cannot be stored"); }

}  // namespace

Result<uint32_t> Command::NumberOf(std::span<const std::byte> written) {
  if (written.size() < sizeof(ib_uverbs_cmd_hdr)) return WrongLength();
  const uint32_t number = Padded<ib_uverbs_cmd_hdr>(written).command;
  if ((number & ~(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_CMD_COMMAND_MASK)) != 0) {
    return Refuse(EINVAL, "{:#x} is no command", number);
  }
  return number;
}

Result<Command> Command::Frame(std::span<const std::byte> written, CommandSizes sizes) {
  const bool extended =
      (Padded<ib_uverbs_cmd_hdr>(written).command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0;
  auto command = extended ? FrameExtended(written, sizes) : FramePlain(written, sizes);
  if (!command) return command;
  // Beforehand, so that no object is made whose handle cannot be told.
  const memory::UserRange whole{command->response_.start,
                                command->response_.size + command->driver_response_.size};
  if (whole.size != 0 && !memory::FaultIn(whole, /*writable=*/true)) return Unwritable();
  return command;
}

Result<Command> Command::FramePlain(std::span<const std::byte> written, CommandSizes sizes) {
  const auto header = Padded<ib_uverbs_cmd_hdr>(written);
  const auto body = written.subspan(sizeof(header));
  const size_t room = header.out_words * size_t{4};
  if (header.in_words * size_t{4} != written.size()) return WrongLength();
  if (body.size() < sizes.request || room < sizes.response) return TooShort();

  Command command;
  command.request_ = body.first(sizes.request);
  command.driver_request_ = body.subspan(sizes.request);
  if (sizes.response != 0) {
    // A request that has a response starts with its address.
    command.response_ = {Padded<uint64_t>(body), sizes.response};
    command.driver_response_ = {command.response_.start + sizes.response, room - sizes.response};
  }
  return command;
}

Result<Command> Command::FrameExtended(std::span<const std::byte> written, CommandSizes sizes) {
  constexpr size_t kHeaders = sizeof(ib_uverbs_cmd_hdr) + sizeof(ib_uverbs_ex_cmd_hdr);
  constexpr size_t kWord = 8;
  if (written.size() < kHeaders) return WrongLength();
  const auto header = Padded<ib_uverbs_cmd_hdr>(written);
  const auto extension = Padded<ib_uverbs_ex_cmd_hdr>(written.subspan(sizeof(header)));
  const auto body = written.subspan(kHeaders);
  if ((header.in_words + extension.provider_in_words) * kWord != body.size()) return WrongLength();
  if (header.in_words * kWord < sizes.request) return TooShort();
  const bool has_room = header.out_words != 0 || extension.provider_out_words != 0;
  if (extension.cmd_hdr_reserved != 0 || has_room != (extension.response != 0)) {
    return Refuse(EINVAL, "the command's extended header is inconsistent");
  }
  if (has_room && header.out_words * kWord < sizes.response) return TooShort();

  Command command;
  command.request_ = body.first(header.in_words * kWord);
  command.driver_request_ = body.subspan(header.in_words * kWord);
  command.response_ = {extension.response, header.out_words * kWord};
  command.driver_response_ = {extension.response + command.response_.size,
                              extension.provider_out_words * kWord};
  return command;
}

Result<> Command::Store(memory::UserRange to, std::span<const std::byte> bytes) {
  if (!memory::Store(to.start, bytes.first(std::min(bytes.size(), to.size)))) return Unwritable();
  return {};
}

}  // namespace urxe::syscalls
