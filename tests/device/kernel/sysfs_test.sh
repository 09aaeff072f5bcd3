#!/bin/bash
# The device's files, as ordinary tools and libc show them.
source tests/harness/harness.sh

class=/sys/class/infiniband
port=$class/urxe0/ports/1

# `COMMAND...` must print EXPECTED.
prints() { expect_equal "$(urxe run --isolate -- "${@:2}")" "$1"; }

long_listing_is_clean() {
  urxe run --isolate -- ls -lR $class/ $class/urxe0/ /dev/infiniband >out.log 2>errors.log
  expect_match "$(<out.log)" 'node_guid.*link_layer'
  expect_equal "$(<errors.log)" ''
}

device_node_matches_sysfs() {
  prints "$(urxe run --isolate -- cat /sys/class/infiniband_verbs/uverbs0/dev)" \
    stat -c %Hr:%Lr /dev/infiniband/uverbs0
}

resolved_path_is_in_sysfs_and_opens() {
  local resolved
  resolved=$(urxe run --isolate -- realpath -e $port/../1/state)
  expect_match "$resolved" '^/sys/.*/urxe0/ports/1/state$'
  prints '4: ACTIVE' cat "$resolved"
}

missing_file_is_missing() {
  expect_status 1 urxe run --isolate -- cat $class/urxe1/node_type 2>errors.log
  expect_match "$(<errors.log)" 'No such file'
}

rest_of_sysfs_is_the_hosts() { prints "$(ls /sys/class/net)" ls /sys/class/net; }

counters_start_at_zero_and_outlive_their_process() {
  local sent=$port/hw_counters/sent_pkts
  urxe run --isolate -- sh -c "cat $sent >before && self_write && cat $sent >after"
  expect_equal "$(<before)" 0
  expect_at_least "$(<after)" 2
}

counters_are_live_by_any_path() {
  urxe run --isolate -- sh -c "cd $port/hw_counters && self_write >/dev/null &&
    cat sent_pkts >$PWD/relative && grep -r . $class/urxe0/ >$PWD/walked"
  expect_at_least "$(<relative)" 2
  expect_match "$(<walked)" 'hw_counters/rcvd_pkts:[1-9]'
}

# Those of Linux's rxe, but for GIDs and what other cases read.
has_every_file() {
  local files=(
    "$class"/urxe0/{node_desc,node_guid,node_type,parent,sys_image_guid,uevent}
    "$port"/{cap_mask,lid,lid_mask_count,phys_state,pkeys/0,rate,sm_lid,sm_sl}
    "$port"/cm_{rx_duplicates,rx_msgs,tx_msgs,tx_retries}/{apr,drep,dreq,lap,mra,rej,rep,req,rtu}
    "$port"/cm_{rx_duplicates,rx_msgs,tx_msgs,tx_retries}/sidr_{rep,req}
    "$port"/hw_counters/{ack_deferred,completer_retry_err,duplicate_request,lifespan,link_downed}
    "$port"/hw_counters/{out_of_seq_request,rcvd_{pkts,rnr_err,seq_err},rdma_{recvs,sends}}
    "$port"/hw_counters/{retry_{,rnr_}exceeded_err,send_{,rnr_}err,sent_pkts}
    "${class}_verbs"/{abi_version,uverbs0/{abi_version,dev,uevent}}
    /sys/class/misc/rdma_cm/{abi_version,dev}
  )
  prints "$(printf '%s\n' "${files[@]}")" grep -l . "${files[@]}"
}

check prints urxe0 ls $class
check prints lo ls $class/urxe0/device/net/
check prints uverbs0 sh -c 'ls /dev/infiniband | grep uverbs'
check prints '4: ACTIVE' cat $port/state
check prints Ethernet cat $port/link_layer
check prints 0000:0000:0000:0000:0000:ffff:7f00:0001 cat $port/gids/0
check prints 'RoCE v2' cat $port/gid_attrs/types/0
check prints lo cat $port/gid_attrs/ndevs/0
check prints urxe0 cat /sys/class/infiniband_verbs/uverbs0/ibdev
check prints $port/link_layer find $class/urxe0/ -name link_layer
check prints $port/state sh -c "echo $class/*/ports/*/state"
check prints $port/state bash -c "echo $class/*/ports/*/state"
check prints Ethernet sh -c "cd $port && cat link_layer"
check prints yes sh -c "test -d $port && test -r $port/state && echo yes"
check prints 'character special file' stat -c %F /dev/infiniband/uverbs0
for call in fopen fopen64 __open_2; do
  check prints '4: ACTIVE' libc_probe $call $port/state
done
for call in opendir scandir scandir64; do
  check prints urxe0 libc_probe $call $class
done
for call in glob glob64; do
  check prints $port/state libc_probe $call "$class/*/ports/*/state"
done
for call in stat stat64 lstat fstatat statx __xstat; do
  check prints 'character device 231:192' libc_probe $call /dev/infiniband/uverbs0
done
check long_listing_is_clean
check device_node_matches_sysfs
check resolved_path_is_in_sysfs_and_opens
check missing_file_is_missing
check rest_of_sysfs_is_the_hosts
check counters_start_at_zero_and_outlive_their_process
check counters_are_live_by_any_path
check has_every_file
