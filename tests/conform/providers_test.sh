#!/bin/bash
source tests/programs/harness.sh
source tests/conform/providers.sh

conforms_over_shm() { link=shm conforms; }

check_each_provider conforms
check_each_provider conforms_over_shm
