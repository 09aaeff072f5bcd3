#!/bin/sh
# Runs a command and, if it succeeds, prints the counters of the run's device.
"$@" || exit
for file in /sys/class/infiniband/urxe0/ports/1/hw_counters/*; do
  read -r value <"$file" || exit
  echo "counter ${file##*/} $value"
done
