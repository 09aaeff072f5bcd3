// Which provider the test runs on, for the few tests that the stock one cannot pass.
#pragma once

namespace urxe::test {

// Whether $URXE_TEST_PROVIDER names rdma-core's rxe provider.
bool IsStockProvider();

// Whether it does, and the loaded rdma-core is older than `release`.
bool IsStockProviderBefore(int release);

inline bool ProviderLacksFlush() { return IsStockProviderBefore(45); }

}  // namespace urxe::test

#define SKIP_IF(condition, reason) \
  if (condition) GTEST_SKIP() << (reason)

#define SKIP_ON_STOCK_PROVIDER(missing) \
  SKIP_IF(::urxe::test::IsStockProvider(), "the rxe provider has no " missing)

#define SKIP_WITHOUT_FLUSH() \
  SKIP_IF(::urxe::test::ProviderLacksFlush(), "the rxe provider has FLUSH since rdma-core 45")
