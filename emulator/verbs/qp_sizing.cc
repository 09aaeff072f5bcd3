#include "emulator/verbs/qp_sizing.h"

#include <algorithm>
#include <bit>

#include "emulator/verbs/checks.h"
#include "kabi/mlx5.h"

namespace urxe::verbs {
namespace {

using kabi::QpType;

// An SGE takes this many bytes on each of these devices. So do most other parts of a WQE.
using kabi::mlx5::kSegment;

// A WQE of hns holds this many SGEs, or as many bytes, and an extension the rest.
constexpr uint32_t kHnsSgesInWqe = 2;

// ConnectX builds a send queue from blocks, and puts a header before inline data.
using kabi::mlx5::kBlock;
constexpr uint32_t kInlineHeader = 4;
constexpr uint32_t kDatagramAddress = 3 * kSegment;
// It advertises this many SGEs, and takes as many as fit a WQE.
constexpr uint32_t kMlx5AdvertisedSges = 30;

constexpr uint32_t UnitsFor(uint32_t bytes, uint32_t unit) { return (bytes + unit - 1) / unit; }

// SGEs and inline data share their place in a WQE, so the larger sets both limits.
void SizeLikeRxe(const QpCapacities& asked, QpCapacities& granted) {
  granted.max_inline_data = std::max(asked.max_send_sge * kSegment, asked.max_inline_data);
  granted.max_send_sge = granted.max_inline_data / kSegment;
}

void SizeLikeHns(const QpCapacities& asked, const Quirks& quirks, QpCapacities& granted) {
  const uint32_t inline_bytes =
      asked.max_inline_data == 0 ? 0 : std::bit_ceil(asked.max_inline_data);
  const uint32_t for_sges = std::max(asked.max_send_sge, kHnsSgesInWqe) - kHnsSgesInWqe;
  const bool extends =
      inline_bytes > kHnsSgesInWqe * kSegment && !quirks.inline_ignored_in_wqe_size;
  const uint32_t extension = std::max(for_sges, extends ? inline_bytes / kSegment : 0);
  granted.max_send_sge = kHnsSgesInWqe + (extension == 0 ? 0 : std::bit_ceil(extension));
  granted.max_inline_data = inline_bytes;
}

// Both drivers round the requests and their SGEs up to powers of two.
void SizeReceivesLikeConnectX(const QpCapacities& asked, QpCapacities& granted) {
  if (asked.max_recv_wr == 0) return;
  granted.max_recv_wr = std::bit_ceil(asked.max_recv_wr);
  granted.max_recv_sge = std::bit_ceil(asked.max_recv_sge);
}

// A WQE's size is a power of two, and the device prefetches 2 KiB beyond the newest.
void SizeLikeMlx4(const QpCapacities& asked, QpType type, QpCapacities& granted) {
  constexpr uint32_t kPrefetched = 2048;
  SizeReceivesLikeConnectX(asked, granted);
  if (asked.max_send_wr == 0) return;
  const uint32_t headers = kSegment + (type == QpType::kUd ? kDatagramAddress : kSegment);
  // Inline data has a header in each block that it touches.
  const uint32_t inline_bytes =
      asked.max_inline_data +
      kInlineHeader * UnitsFor(asked.max_inline_data + headers % kBlock, kBlock - kInlineHeader);
  const uint32_t wqe = std::bit_ceil(
      std::max(kBlock, headers + std::max(inline_bytes, asked.max_send_sge * kSegment)));
  const uint32_t spare = kPrefetched / wqe + 1;
  const uint32_t room = wqe - headers;
  granted.max_send_wr = std::bit_ceil(asked.max_send_wr + spare) - spare;
  granted.max_send_sge = room / kSegment;
  granted.max_inline_data = room - kInlineHeader * UnitsFor(room, kBlock);
}

// What precedes the data in the largest WQE of these operations.
uint32_t Mlx5Headers(QpType type, uint64_t operations) {
  if (type == QpType::kUd) return kSegment + kDatagramAddress;
  const auto any = [&](uint64_t mask) { return (operations & mask) != 0; };
  const uint32_t xrc = type == QpType::kXrcSend ? kSegment : 0;
  if (any(kabi::kOpBindWindow | kabi::kOpLocalInvalidate)) return xrc + 3 * kBlock;
  if (any(kabi::kOpCompareSwap | kabi::kOpFetchAdd)) return xrc + 3 * kSegment;
  return xrc + (any(kabi::kOpWrite | kabi::kOpWriteWithImm | kabi::kOpRead) ? 2 : 1) * kSegment;
}

// A WQE takes whole blocks, and the queue has a power of two of them.
Result<> SizeLikeMlx5(const QpCapacities& asked, uint32_t headers, uint32_t most_blocks,
                      QpCapacities& granted) {
  SizeReceivesLikeConnectX(asked, granted);
  if (asked.max_recv_wr == 0) {
    granted.max_recv_sge = 0;
  } else if (granted.max_recv_sge * kSegment > kabi::mlx5::kLargestReceiveWqe) {
    return AtMost("max_recv_sge", asked.max_recv_sge, kabi::mlx5::kLargestReceiveWqe / kSegment);
  } else {
    granted.max_recv_wr = std::max(granted.max_recv_wr, kBlock / kSegment / granted.max_recv_sge);
  }
  if (asked.max_send_wr == 0) return {};
  const uint32_t inline_bytes =
      asked.max_inline_data == 0 ? 0 : kInlineHeader + asked.max_inline_data;
  const uint32_t wqe =
      UnitsFor(headers + std::max(inline_bytes, asked.max_send_sge * kSegment), kBlock);
  if (constexpr uint32_t kLargest = kabi::mlx5::kLargestSendWqe; wqe * kBlock > kLargest) {
    return All(
        {AtMost("max_send_sge", asked.max_send_sge, (kLargest - headers) / kSegment),
         AtMost("max_inline_data", asked.max_inline_data, kLargest - headers - kInlineHeader)});
  }
  const uint64_t blocks = std::bit_ceil(uint64_t{asked.max_send_wr} * wqe);
  if (blocks > most_blocks) {
    return Refuse(EINVAL,
                  "max_send_wr {} exceeds the limit of {}: each request takes {} of the {} blocks "
                  "that max_qp_wr counts",
                  asked.max_send_wr, std::bit_floor(most_blocks) / wqe, wqe, most_blocks);
  }
  granted.max_send_wr = blocks / wqe;
  granted.max_inline_data = std::max(wqe * kBlock - headers, kInlineHeader) - kInlineHeader;
  return {};
}

uint32_t MostSges(const Profile& profile) {
  return profile.quirks.mlx5_wqe_sizing && profile.max_sge >= kMlx5AdvertisedSges
             ? kabi::mlx5::kLargestSendWqe / kSegment - 1
             : profile.max_sge;
}

}  // namespace

Result<> CheckSges(const QpCapacities& asked, const Profile& profile) {
  return All({AtMost("max_send_sge", asked.max_send_sge, MostSges(profile)),
              AtMost("max_recv_sge", asked.max_recv_sge, MostSges(profile))});
}

uint32_t SrqSges(uint32_t asked, const Profile& profile) {
  asked = std::max(asked, 1U);
  // The WQE's size is a power of two, and its first segment names the next.
  return profile.quirks.mlx5_wqe_sizing
             ? std::min(std::bit_ceil(asked + 1) - 1, profile.max_srq_sge)
             : asked;
}

Result<QpCapacities> Grant(QpCapacities asked, QpType type, uint64_t operations,
                           const Profile& profile) {
  const Quirks& quirks = profile.quirks;
  const uint32_t most_inline = type == QpType::kUd
                                   ? std::min(profile.max_inline_data, profile.max_inline_data_ud)
                                   : profile.max_inline_data;
  if (quirks.hns_wqe_sizing) asked.max_inline_data = std::min(asked.max_inline_data, most_inline);
  Result<> allowed = All({
      AtMost("max_send_wr", asked.max_send_wr, profile.max_qp_wr),
      AtMost("max_recv_wr", asked.max_recv_wr, profile.max_qp_wr),
      CheckSges(asked, profile),
      AtMost("max_inline_data", asked.max_inline_data, most_inline),
  });
  if (!allowed) return Pass(allowed);

  QpCapacities granted = asked;
  granted.max_send_wr = profile.Granted(asked.max_send_wr, profile.max_qp_wr);
  granted.max_recv_wr = profile.Granted(asked.max_recv_wr, profile.max_qp_wr);
  // A file that extends a built-in profile may set a second of these, so the order matters.
  if (quirks.hns_wqe_sizing) {
    SizeLikeHns(asked, quirks, granted);
  } else if (quirks.mlx5_wqe_sizing) {
    allowed = SizeLikeMlx5(asked, Mlx5Headers(type, operations), profile.max_qp_wr, granted);
  } else if (quirks.mlx4_wqe_sizing) {
    SizeLikeMlx4(asked, type, granted);
  } else if (quirks.rxe_wqe_sizing) {
    SizeLikeRxe(asked, granted);
  }
  if (!allowed) return Pass(allowed);
  return QpCapacities{.max_send_wr = std::min(granted.max_send_wr, profile.max_qp_wr),
                      .max_recv_wr = std::min(granted.max_recv_wr, profile.max_qp_wr),
                      .max_send_sge = std::min(granted.max_send_sge, MostSges(profile)),
                      .max_recv_sge = std::min(granted.max_recv_sge, MostSges(profile)),
                      .max_inline_data = std::min(granted.max_inline_data, most_inline)};
}

uint32_t InlineRoom(const QpCapacities& granted, const Profile& profile) {
  if (!profile.quirks.hns_wqe_sizing || !profile.quirks.inline_ignored_in_wqe_size)
    return granted.max_inline_data;
  const uint32_t extension = std::max(granted.max_send_sge, kHnsSgesInWqe) - kHnsSgesInWqe;
  return std::min(granted.max_inline_data, std::max(extension, kHnsSgesInWqe) * kSegment);
}

}  // namespace urxe::verbs
