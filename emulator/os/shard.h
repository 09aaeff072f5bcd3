#pragma once

#include <cstddef>
#include <cstdint>

namespace urxe {

// A process's QPs are spread over this many shards at most. See process::Shards.
inline constexpr size_t kMostShards = 16;

// Whose lock the thread holds, or has held last; 0 for the whole process's. What is written for
// each packet has a copy for each shard, and this picks it.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint8_t held_shard = 0;

}  // namespace urxe
