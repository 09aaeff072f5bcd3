#include "tools/commands/decode/capture.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>

#include <pcap/pcap.h>

#include "tools/commands/decode/decoder.h"
#include "tools/commands/decode/gunzip.h"

namespace urxe::decode {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

double SecondsBetween(const timeval& start, const timeval& end) {
  const auto difference = [](double from, double to) { return to - from; };
  return difference(start.tv_sec, end.tv_sec) + difference(start.tv_usec, end.tv_usec) / 1e6;
}

Result<Ending> DecodeFrames(pcap_t* capture, const Output& output) {
  const int link_type = pcap_datalink(capture);
  if (!KnowsLinkType(link_type)) {
    return Refuse(EINVAL,
                  "has the link type {}; only Ethernet, Linux cooked, loopback and raw IP "
                  "are known to carry RoCEv2",
                  pcap_datalink_val_to_description_or_dlt(link_type));
  }
  Decoder decoder;
  std::optional<timeval> start;
  pcap_pkthdr* header = nullptr;
  const u_char* data = nullptr;
  int status = 0;
  while ((status = pcap_next_ex(capture, &header, &data)) == 1) {
    if (!start) start = header->ts;
    const Frame frame{link_type, std::as_bytes(std::span(data, header->caplen)), header->len};
    if (!output(decoder.Decode(frame, SecondsBetween(*start, header->ts)))) return Ending::kWhole;
  }
  output(decoder.Summary());
  if (status == PCAP_ERROR_BREAK) return Ending::kWhole;
  if (std::feof(pcap_file(capture)) != 0) return Ending::kCutOff;
  return Refuse(EINVAL, "cannot be read to its end: {}", pcap_geterr(capture));
}

Result<Ending> DecodePlain(File file, const Output& output) {
  if (!file) return Refuse(errno, "cannot be read: {}", std::strerror(errno));
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> capture(
      pcap_fopen_offline(file.get(), error.data()), pcap_close);
  if (!capture) {
    return Refuse(EINVAL, "is no pcap or pcapng capture, plain or gzipped: {}", error.data());
  }
  std::ignore = file.release();  // libpcap closes it now.
  return DecodeFrames(capture.get(), output);
}

}  // namespace

Result<Ending> DecodeCapture(FILE* file, const Output& output) {
  File owned(file, std::fclose);
  const int first = file == nullptr ? EOF : std::getc(file);
  if (first == EOF) {
    if (file != nullptr && std::feof(file) != 0) return Refuse(EINVAL, "is empty");
    return Refuse(errno, "cannot be read: {}", std::strerror(errno));
  }
  std::ungetc(first, file);
  if (first != Gunzip::kFirstByte) return DecodePlain(std::move(owned), output);

  Gunzip gunzip(file);
  Result<Ending> ending = DecodePlain({gunzip.Open(), std::fclose}, output);
  if (gunzip.IsDamaged()) return Refuse(EINVAL, "has damaged gzip data");
  return ending && gunzip.IsCutOff() ? Ending::kCutOff : ending;
}

Result<Ending> DecodeCapture(wire::Bytes file, const Output& output) {
  if (file.empty()) return Refuse(EINVAL, "is empty");
  return DecodeCapture(fmemopen(const_cast<std::byte*>(file.data()), file.size(), "r"), output);
}

}  // namespace urxe::decode
