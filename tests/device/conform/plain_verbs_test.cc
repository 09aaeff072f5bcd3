// Built against a verbs.h that has FLUSH, this reaches it without urxedv.h.
#include "tools/conform/harness/verbs.h"

namespace urxe::test {
namespace {

TEST(PlainVerbsTest, ARecordIsWrittenFlushedAndCommitted) {
  auto [client, server] = ConnectedPair();
  const Region record = client.RegisterFilled(100);
  const Region log = server.Register(kPage, kReadWrite | kFlushAccess);

  client.Write(record, log.Part(8, record.size));
  client.Flush(log, IBV_FLUSH_PERSISTENT);
  client.AtomicWrite(log.Part(0, 8), 1);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_ATOMIC_WRITE));
  EXPECT_TRUE(SameBytes(log.Part(8, record.size), record));
  EXPECT_EQ(log.Word(), 1);
}

TEST(PlainVerbsTest, ThePlacementReachesTheTarget) {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(kPage, kReadWrite | IBV_ACCESS_FLUSH_GLOBAL);

  client.Flush(target, IBV_FLUSH_GLOBAL);
  client.Flush(target, IBV_FLUSH_PERSISTENT);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

}  // namespace
}  // namespace urxe::test
