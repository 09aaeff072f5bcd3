// A whole capture as text: pcap or pcapng, gzipped or not.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string_view>

#include "emulator/os/result.h"
#include "emulator/wire/bytes.h"

namespace urxe::decode {

enum class Ending : uint8_t { kWhole, kCutOff };

// Takes the text of each frame as it is read, and then the summary. False stops the reading.
using Output = std::function<bool(std::string_view)>;

// Decodes as far as it can, also when it then fails. A failure's cause follows the file's name:
// "is empty". Closes the file.
Result<Ending> DecodeCapture(FILE* file, const Output& output);

// The same for any bytes.
Result<Ending> DecodeCapture(wire::Bytes file, const Output& output);

}  // namespace urxe::decode
