// Management datagrams as text.
#pragma once

#include <string>

#include "emulator/wire/packet.h"

namespace urxe::decode {

// "CM REQ" and the like, or "MAD". The payload may be cut short.
std::string MadTitle(wire::Bytes mad);

// " name=value" for each field of the packet's payload, as far as that goes.
std::string MadFields(const wire::Packet& packet);

}  // namespace urxe::decode
