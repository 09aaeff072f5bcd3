#!/bin/sh
# What must work wherever urxe is installed. It is run inside `urxe run`, with little but a shell.
set -eux

urxe doctor
urxe demo

# shellcheck disable=SC2016 # For the inner shell.
pair='$1 & until $2; do kill -0 $!; sleep 0.05; done; wait $!'
sh -ec "$pair" - 'rping -s -C 3 -V' 'rping -c -a 127.0.0.1 -C 3 -V'
sh -ec "$pair" - "ibv_ud_pingpong -g 0 -p $1" "ibv_ud_pingpong -g 0 -p $1 127.0.0.1"
urxe check --pcap /tmp/trial.pcap -- sh -ec "$pair" - "ibv_rc_pingpong -g 0 -n 9 -p $1" \
  "ibv_rc_pingpong -g 0 -n 9 -p $1 127.0.0.1"
urxe decode /tmp/trial.pcap | grep -m 1 SEND
urxe run --profile efa -- ibv_devinfo | grep 0x1d0f

urxe conform --filter 'capabilities.*' --filter 'cm-connection.*' --filter 'flush.*' \
  --filter 'memory.*' --filter 'pinning.*' --filter 'unreliable.*'
