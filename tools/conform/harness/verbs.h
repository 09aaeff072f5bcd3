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
#pragma once

// IWYU pragma: begin_exports
#include "tools/conform/harness/device.h"
#include "tools/conform/harness/endpoint.h"
#include "tools/conform/harness/flush.h"
#include "tools/conform/harness/matchers.h"
#include "tools/conform/harness/memory.h"
#include "tools/conform/harness/posix.h"
#include "tools/conform/harness/process.h"
#include "tools/conform/harness/subject.h"
// IWYU pragma: end_exports
