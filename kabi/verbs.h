// The numbers of verbs. They cross the kernel's boundary, but its headers omit most of them.
#pragma once

#include <cstdint>

namespace urxe::kabi {

// Access flags of an MR or a QP.
inline constexpr uint32_t kAccessLocalWrite = 1 << 0;
inline constexpr uint32_t kAccessRemoteWrite = 1 << 1;
inline constexpr uint32_t kAccessRemoteRead = 1 << 2;
inline constexpr uint32_t kAccessRemoteAtomic = 1 << 3;
inline constexpr uint32_t kAccessMwBind = 1 << 4;
inline constexpr uint32_t kAccessZeroBased = 1 << 5;
inline constexpr uint32_t kAccessOnDemand = 1 << 6;
inline constexpr uint32_t kAccessHugeTlb = 1 << 7;
inline constexpr uint32_t kAccessFlushGlobal = 1 << 8;
inline constexpr uint32_t kAccessFlushPersistent = 1 << 9;
inline constexpr uint32_t kAccessUnordered = 1 << 21;
inline constexpr uint32_t kAccessOptional = 0x3ff << 20;
inline constexpr uint32_t kAccessKnown = 0x3ff | kAccessOptional;

// device_cap_flags_ex.
inline constexpr uint64_t kDeviceCurrentQpState = uint64_t{1} << 7;
inline constexpr uint32_t kDeviceBlocksOwnMulticast = 1 << 22;
inline constexpr uint64_t kDevicePortActiveEvent = uint64_t{1} << 10;
inline constexpr uint64_t kDeviceSysImageGuid = uint64_t{1} << 11;
inline constexpr uint64_t kDeviceRcRnrNakGen = uint64_t{1} << 12;
inline constexpr uint64_t kDeviceSrqResize = uint64_t{1} << 13;
inline constexpr uint64_t kDeviceWindows = uint64_t{1} << 17;
inline constexpr uint64_t kDeviceXrc = uint64_t{1} << 20;
inline constexpr uint64_t kDeviceMemoryManagement = uint64_t{1} << 21;
inline constexpr uint64_t kDeviceWindowsType2B = uint64_t{1} << 24;
inline constexpr uint64_t kDeviceOnDemandPaging = uint64_t{1} << 31;
inline constexpr uint64_t kDeviceFlushGlobal = uint64_t{1} << 38;
inline constexpr uint64_t kDeviceFlushPersistent = uint64_t{1} << 39;
inline constexpr uint64_t kDeviceAtomicWrite = uint64_t{1} << 40;

// odp_caps: the general ones, and those of a transport.
inline constexpr uint64_t kOdpExplicit = 1 << 0;
inline constexpr uint64_t kOdpImplicit = 1 << 1;
inline constexpr uint32_t kOdpSend = 1 << 0;
inline constexpr uint32_t kOdpReceive = 1 << 1;
inline constexpr uint32_t kOdpWrite = 1 << 2;
inline constexpr uint32_t kOdpRead = 1 << 3;
inline constexpr uint32_t kOdpAtomic = 1 << 4;
inline constexpr uint32_t kOdpSrqReceive = 1 << 5;
inline constexpr uint32_t kOdpFlush = 1 << 6;
inline constexpr uint32_t kOdpAtomicWrite = 1 << 7;

// The flags of rereg_mr.
inline constexpr uint32_t kReregTranslation = 1 << 0;
inline constexpr uint32_t kReregDomain = 1 << 1;
inline constexpr uint32_t kReregAccess = 1 << 2;

enum class WindowType : uint8_t { kOne = 1, kTwo = 2 };

// The attribute mask of modify_srq.
inline constexpr uint32_t kSrqMaxWr = 1 << 0;
inline constexpr uint32_t kSrqLimit = 1 << 1;

// The attribute mask of modify_cq.
inline constexpr uint32_t kCqModerate = 1 << 0;

enum class WrOpcode : uint32_t {
  kWrite = 0,
  kWriteWithImm = 1,
  kSend = 2,
  kSendWithImm = 3,
  kRead = 4,
  kCompareSwap = 5,
  kFetchAdd = 6,
  kLocalInvalidate = 7,
  kBindWindow = 8,
  kSendWithInvalidate = 9,
  kTso = 10,
  kFlush = 14,
  kAtomicWrite = 15,
};

// send_ops_flags of a QP.
inline constexpr uint64_t kOpWrite = 1 << 0;
inline constexpr uint64_t kOpWriteWithImm = 1 << 1;
inline constexpr uint64_t kOpSend = 1 << 2;
inline constexpr uint64_t kOpSendWithImm = 1 << 3;
inline constexpr uint64_t kOpRead = 1 << 4;
inline constexpr uint64_t kOpCompareSwap = 1 << 5;
inline constexpr uint64_t kOpFetchAdd = 1 << 6;
inline constexpr uint64_t kOpLocalInvalidate = 1 << 7;
inline constexpr uint64_t kOpBindWindow = 1 << 8;
inline constexpr uint64_t kOpSendWithInvalidate = 1 << 9;
inline constexpr uint64_t kOpTso = 1 << 10;
inline constexpr uint64_t kOpFlush = 1 << 11;
inline constexpr uint64_t kOpAtomicWrite = 1 << 12;

// send_flags of a work request.
inline constexpr uint32_t kSendFence = 1 << 0;
inline constexpr uint32_t kSendSignaled = 1 << 1;
inline constexpr uint32_t kSendSolicited = 1 << 2;
inline constexpr uint32_t kSendInline = 1 << 3;

enum class WcStatus : uint32_t {
  kSuccess = 0,
  kLocalLengthError = 1,
  kLocalQpOperationError = 2,
  kLocalProtectionError = 4,
  kFlushed = 5,
  kWindowBindError = 6,
  kBadResponse = 7,
  kRemoteInvalidRequest = 9,
  kRemoteAccessError = 10,
  kRemoteOperationError = 11,
  kRetryExceeded = 12,
  kRnrRetryExceeded = 13,
  kGeneralError = 21,
};

enum class WcOpcode : uint32_t {
  kSend = 0,
  kWrite = 1,
  kRead = 2,
  kCompareSwap = 3,
  kFetchAdd = 4,
  kBindWindow = 5,
  kLocalInvalidate = 6,
  kTso = 7,
  kFlush = 8,
  kAtomicWrite = 9,
  kReceive = 128,
  kReceiveWriteWithImm = 129,
};

inline constexpr uint32_t kWcGrh = 1 << 0;
inline constexpr uint32_t kWcWithImm = 1 << 1;
inline constexpr uint32_t kWcWithInvalidate = 1 << 3;

// RoCE has no service levels. ConnectX gives a datagram's IP version in `sl`, and UCX counts on it.
inline constexpr uint8_t kWcOverIpv6 = 1;
inline constexpr uint8_t kWcOverIpv4 = 2;

// wc_flags of an extended CQ. Every one can report the standard fields.
inline constexpr uint64_t kWcByteLength = 1 << 0;
inline constexpr uint64_t kWcImmediate = 1 << 1;
inline constexpr uint64_t kWcQpNumber = 1 << 2;
inline constexpr uint64_t kWcSourceQp = 1 << 3;
inline constexpr uint64_t kWcSourceLid = 1 << 4;
inline constexpr uint64_t kWcServiceLevel = 1 << 5;
inline constexpr uint64_t kWcPathBits = 1 << 6;
inline constexpr uint64_t kWcStandardFields = 0x7f;
inline constexpr uint64_t kWcTimestamp = 1 << 7;
inline constexpr uint64_t kWcWallClock = 1 << 11;

enum class QpType : uint8_t {
  kRc = 2,
  kUc = 3,
  kUd = 4,
  kRawPacket = 8,
  kXrcSend = 9,
  kXrcReceive = 10,
  kDriver = 0xff
};

enum class QpState : uint8_t { kReset, kInit, kRtr, kRts, kSqd, kSqe, kError };

// A QP needs privilege for a Q_Key with this bit. A work request with it sends that of its QP.
inline constexpr uint32_t kControlledQkey = 1U << 31;

// The attribute mask of modify_qp.
inline constexpr uint32_t kQpState = 1 << 0;
inline constexpr uint32_t kQpCurState = 1 << 1;
inline constexpr uint32_t kQpSqdNotify = 1 << 2;
inline constexpr uint32_t kQpAccessFlags = 1 << 3;
inline constexpr uint32_t kQpPkeyIndex = 1 << 4;
inline constexpr uint32_t kQpPort = 1 << 5;
inline constexpr uint32_t kQpQkey = 1 << 6;
inline constexpr uint32_t kQpAv = 1 << 7;
inline constexpr uint32_t kQpPathMtu = 1 << 8;
inline constexpr uint32_t kQpTimeout = 1 << 9;
inline constexpr uint32_t kQpRetryCount = 1 << 10;
inline constexpr uint32_t kQpRnrRetry = 1 << 11;
inline constexpr uint32_t kQpRqPsn = 1 << 12;
inline constexpr uint32_t kQpMaxRdAtomic = 1 << 13;
inline constexpr uint32_t kQpAltPath = 1 << 14;
inline constexpr uint32_t kQpMinRnrTimer = 1 << 15;
inline constexpr uint32_t kQpSqPsn = 1 << 16;
inline constexpr uint32_t kQpMaxDestRdAtomic = 1 << 17;
inline constexpr uint32_t kQpPathMigState = 1 << 18;
inline constexpr uint32_t kQpCap = 1 << 19;
inline constexpr uint32_t kQpDestQpn = 1 << 20;
inline constexpr uint32_t kQpStandardAttributes = (1 << 21) - 1;

enum class AsyncEvent : uint32_t {
  kCqError = 0,
  kQpFatal = 1,
  kQpRequestError = 2,
  kQpAccessError = 3,
  kCommunicationEstablished = 4,
  kSendQueueDrained = 5,
  kDeviceFatal = 8,
  kSrqLimitReached = 15,
  kLastWqeReached = 16,
};

// enum ibv_mtu: 1 is 256 bytes, and each step doubles.
inline constexpr uint8_t kMtu256 = 1;
inline constexpr uint8_t kMtu4096 = 5;

inline constexpr uint8_t kAtomicNone = 0;
inline constexpr uint8_t kAtomicHca = 1;
inline constexpr uint8_t kAtomicGlobal = 2;

inline constexpr uint8_t kPortDown = 1;
inline constexpr uint8_t kPortActive = 4;
inline constexpr uint8_t kPhysicalDisabled = 3;
inline constexpr uint8_t kPhysicalLinkUp = 5;
inline constexpr uint8_t kLinkLayerInfiniBand = 1;
inline constexpr uint8_t kLinkLayerEthernet = 2;
inline constexpr uint32_t kPortCmSupported = 1 << 16;
inline constexpr uint32_t kPortIpBasedGids = 1 << 26;
inline constexpr uint8_t kPortGrhRequired = 1 << 0;

}  // namespace urxe::kabi
