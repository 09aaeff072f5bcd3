#include "emulator/wire/testdata/captures.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>

#include <pcap/pcap.h>

namespace urxe::wire {
namespace {

constexpr const char* kDirectory = "emulator/wire/testdata/";

// Every recorded frame is Ethernet, IPv4 without options, and UDP.
constexpr size_t kIpOffset = 14;
constexpr size_t kUdpOffset = kIpOffset + 20;
constexpr size_t kDatagramOffset = kUdpOffset + 8;

Captured Unwrap(std::string origin, Bytes frame) {
  const auto word = [&](size_t at) { return static_cast<uint16_t>(LoadBig<2>(&frame[at])); };
  if (frame.size() < kDatagramOffset || LoadBig<1>(&frame[kIpOffset]) != 0x45 ||
      frame.size() != kUdpOffset + word(kUdpOffset + 4)) {
    throw std::runtime_error(origin + " is no whole UDP datagram over IPv4");
  }
  return {.origin = std::move(origin),
          .envelope = {.source = Address::FromV4(&frame[kIpOffset + 12]),
                       .destination = Address::FromV4(&frame[kIpOffset + 16]),
                       .source_port = word(kUdpOffset),
                       .destination_port = word(kUdpOffset + 2),
                       .identification = word(kIpOffset + 4)},
          .datagram = {frame.begin() + kDatagramOffset, frame.end()}};
}

}  // namespace

std::vector<Captured> ReadCapture(const std::string& name) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline((kDirectory + name + ".pcap").c_str(), error.data()), pcap_close);
  if (!file) throw std::runtime_error(error.data());

  std::vector<Captured> packets;
  pcap_pkthdr header{};
  while (const u_char* frame = pcap_next(file.get(), &header)) {
    packets.push_back(Unwrap(name + " #" + std::to_string(packets.size() + 1),
                             std::as_bytes(std::span(frame, header.caplen))));
  }
  return packets;
}

std::vector<Captured> ReadAllCaptures() {
  std::vector<Captured> packets;
  for (const auto& entry : std::filesystem::directory_iterator(kDirectory)) {
    if (entry.path().extension() != ".pcap") continue;
    std::ranges::copy(ReadCapture(entry.path().stem()), std::back_inserter(packets));
  }
  // A directory has no order of its own, and seeded tests need one.
  std::ranges::sort(packets, {}, &Captured::origin);
  return packets;
}

}  // namespace urxe::wire
