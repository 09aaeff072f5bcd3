// All that a black-box verbs test needs. It uses libibverbs alone, so it runs on any RoCE device.
//
//   TEST(WriteTest, PlacesTheBytes) {
//     auto [client, server] = ConnectedPair();
//     Region source = client.RegisterFilled(kPage);
//     Region target = server.Register(kPage);
//
//     client.Write(source, target);
//
//     EXPECT_THAT(client.NextCompletion(), Succeeded());
//     EXPECT_TRUE(SameBytes(target, source));
//   }
#ifndef URXE_TESTS_SUPPORT_HARNESS_H_
#define URXE_TESTS_SUPPORT_HARNESS_H_

// IWYU pragma: begin_exports
#include "tests/support/device.h"
#include "tests/support/endpoint.h"
#include "tests/support/flush.h"
#include "tests/support/matchers.h"
#include "tests/support/memory.h"
#include "tests/support/posix.h"
#include "tests/support/process.h"
#include "tests/support/provider.h"
// IWYU pragma: end_exports

#endif  // URXE_TESTS_SUPPORT_HARNESS_H_
