#!/bin/bash
# Debian 12's librpma, which flushes with a READ and writes atomically with a fenced WRITE.
source tests/harness/harness.sh
source tests/ecosystem/rpma/cases.sh

falls_back() {
  every_operation "$1"
  expect_equal "$(counter client sent_flushes)" 0
  expect_equal "$(counter client sent_atomic_writes)" 0
}

# The tools for races have nothing to add to the checker.
[[ $subcommand == run ]] || tools=(memcheck asan)
for tool in plain "${tools[@]}"; do check_each_provider falls_back "$tool"; done
