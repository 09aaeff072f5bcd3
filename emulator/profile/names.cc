#include "emulator/profile/names.h"

#include <array>
#include <bit>
#include <initializer_list>

#include <fmt/core.h>

#include "emulator/profile/operation.h"

namespace urxe {
namespace {

using Names = std::initializer_list<std::string_view>;

template <typename List = Names>
std::string MaskNames(uint64_t mask, std::string_view prefix, const List& by_bit) {
  std::string text;
  for (; mask != 0; mask &= mask - 1) {
    const size_t bit = std::countr_zero(mask);
    const std::string_view name = bit < by_bit.size() ? by_bit.begin()[bit] : "";
    if (!text.empty()) text += " | ";
    text += name.empty() ? fmt::format("1<<{}", bit) : fmt::format("{}{}", prefix, name);
  }
  return text;
}

template <typename Enum>
std::string_view EnumName(Enum value, Names by_value) {
  const auto index = static_cast<size_t>(value);
  return index < by_value.size() ? by_value.begin()[index] : "(unknown)";
}

}  // namespace

std::string AccessNames(uint32_t access) {
  return MaskNames(access, "IBV_ACCESS_",
                   {"LOCAL_WRITE", "REMOTE_WRITE", "REMOTE_READ", "REMOTE_ATOMIC", "MW_BIND",
                    "ZERO_BASED", "ON_DEMAND", "HUGETLB", "FLUSH_GLOBAL", "FLUSH_PERSISTENT"});
}

std::string OperationNames(uint64_t operations) {
  std::array<std::string_view, 64> by_bit;
  by_bit[std::countr_zero(kabi::kOpTso)] = "TSO";  // Only raw packet QPs have it, so it has no row.
  for (const OperationInfo& row : kOperations) by_bit[std::countr_zero(row.flag)] = row.name;
  return MaskNames(operations, "", by_bit);
}

std::string QpAttributeNames(uint32_t mask) {
  return MaskNames(mask, "IBV_QP_",
                   {"STATE",
                    "CUR_STATE",
                    "EN_SQD_ASYNC_NOTIFY",
                    "ACCESS_FLAGS",
                    "PKEY_INDEX",
                    "PORT",
                    "QKEY",
                    "AV",
                    "PATH_MTU",
                    "TIMEOUT",
                    "RETRY_CNT",
                    "RNR_RETRY",
                    "RQ_PSN",
                    "MAX_QP_RD_ATOMIC",
                    "ALT_PATH",
                    "MIN_RNR_TIMER",
                    "SQ_PSN",
                    "MAX_DEST_RD_ATOMIC",
                    "PATH_MIG_STATE",
                    "CAP",
                    "DEST_QPN"});
}

std::string_view Name(kabi::WcStatus status) {
  return EnumName(
      status, {"SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
               "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
               "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
               "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
               "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
               "RESP_TIMEOUT_ERR", "GENERAL_ERR"});
}

std::string_view Name(kabi::QpType type) {
  switch (type) {
    case kabi::QpType::kRc:
      return "RC";
    case kabi::QpType::kUc:
      return "UC";
    case kabi::QpType::kUd:
      return "UD";
    case kabi::QpType::kRawPacket:
      return "RAW_PACKET";
    case kabi::QpType::kXrcSend:
      return "XRC_SEND";
    case kabi::QpType::kXrcReceive:
      return "XRC_RECV";
    case kabi::QpType::kDriver:
      return "DRIVER";
  }
  return {};
}

std::string_view Name(kabi::QpState state) {
  return EnumName(state, {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"});
}

}  // namespace urxe
