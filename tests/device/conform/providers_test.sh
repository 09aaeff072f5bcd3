#!/bin/bash
source tests/harness/harness.sh
source tests/device/conform/providers.sh

conforms_over_shm() { link=shm conforms; }

check_each_provider conforms
check_each_provider conforms_over_shm
provider=mlx5 check conforms
