#!/bin/bash
# rdma-core's own tests, from this system's package.
source tests/harness/harness.sh
source tests/harness/hosts.sh

whole_suite() {
  local version
  version=$(dpkg-query --show --showformat '${Version}' python3-pyverbs)
  use_two_hosts 1500
  "${server_run[@]}" "$stage/tests/ecosystem/pyverbs/run.py" --expect "${version%%.*}" "$provider" \
    --junit suite.xml >&"$progress"
}

check_each_provider whole_suite
provider=mlx5 check whole_suite
