#!/bin/bash
# Our provider on a ConnectX's profile must answer as the vendor's own does.
source tests/harness/harness.sh

both_agree() {
  for provider in urxe mlx5; do
    urxe run --isolate --provider $provider --profile "$1" -- \
      "$stage/tests/device/mlx5/transcript" --gtest_random_seed="$2" >$provider.out
    grep '^> ' $provider.out >$provider.txt
  done
  expect_at_least "$(wc -l <mlx5.txt)" 1500
  diff urxe.txt mlx5.txt
}

check both_agree connectx-5 1
check both_agree connectx-6 2
check both_agree connectx-6-ib 3
