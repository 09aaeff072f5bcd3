// Makes the whole device repeatable: the engine and the broker run on the fuzzer's thread, and only
// when it says so, under a clock and random numbers of ours. The linker's --wrap puts them in.
#pragma once

#include <chrono>
#include <functional>

namespace urxe::fuzz {

// `serve` is the broker's loop. It also runs whenever a process waits for the broker's answer.
void SetBroker(std::function<void()> serve);

// Runs the engine and the broker until both would sleep.
void Settle();
// Moves the clock on, and settles.
void Elapse(std::chrono::nanoseconds time);

// Keys, QPNs and ids begin again.
void Reseed();

}  // namespace urxe::fuzz
