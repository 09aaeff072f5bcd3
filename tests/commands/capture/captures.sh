# shellcheck shell=bash disable=SC2034,SC2154
# Runs that capture, and what their captures hold. Follows harness.sh.
source tests/harness/cm_pair.sh

# Prints how many packets of the capture FILE match REGEX.
count() { urxe decode "$1" | awk -v regex="${2-.}" '/ > / && $0 ~ regex { n++ } END { print n + 0 }'; }

has_packet() { (($(count "$@" 2>/dev/null) > 0)); }

sent_by_both() { echo $(($(counter server sent_pkts) + $(counter client sent_pkts))); }

# The capture FILE must be whole, and hold packets of which none is damaged.
expect_sound() {
  urxe decode "$1" >decoded 2>decode.log
  expect_match "$(tail -n 1 decoded)" '^[1-9][0-9]* RoCEv2 packets$'
  test ! -s decode.log
}

# Runs `COMMAND...`, which uses `serve` and `connect` or `pair`, in runs nested in one that has
# `outer_options`. Returns when that one has ended.
within_one_run() {
  local outer environment
  mkfifo -m 666 finish
  urxe run --isolate "${outer_options[@]}" -- sh -c 'env -0 >outer && mv outer ready; cat finish' &
  outer=$!
  eventually test -e ready
  mapfile -d '' environment <ready
  server_run=("${as_user[@]}" env -i "${environment[@]}" "$installation/bin/urxe" run
    --provider "${provider:-urxe}" --)
  client_run=("${server_run[@]}")
  "$@"
  : >finish
  wait $outer
}
