#!/bin/bash
# Where the devices sit, as hwloc and others see it.
source tests/harness/harness.sh
source tests/commands/cluster/cluster.sh

count_in() { xmllint --xpath "count($1)" topology.xml; }

lstopo_shows_a_gpu_server() {
  local nic="object[@type='OSDev'][starts-with(@name, 'mlx5_')]" gpu="object[starts-with(@pci_type, '0302')]"
  local switch="object[@bridge_type='1-1'][count(object) = 4]"
  urxe on host2 lstopo-no-graphics --whole-io --of xml >topology.xml 2>errors
  expect_equal "$(<errors)" ''
  expect_equal "$(count_in "//object[@type='NUMANode']")" 2
  expect_equal "$(count_in "//object[@type='Package'][count(.//$nic) = 4][count(.//$gpu) = 4]")" 2
  expect_equal "$(count_in "//${switch}[count(.//$nic) = 2][count(.//$gpu) = 2]")" 4
  expect_equal "$(count_in "//object[starts-with(@pci_type, '0207 [15b3:101b]')][object[@name='mlx5_7']][object[@name='ib7']]")" 1
  expect_equal "$(count_in "//object[@type='PCIDev']")" 16
}

function_of() { realpath "/sys/class/infiniband/$1/device"; }

# How many parts of their paths two devices share.
nearness() { paste <(function_of "$1" | tr / '\n') <(function_of "$2" | tr / '\n') | awk '$1 != $2 { exit } { n++ } END { print n }'; }

paths_give_distances() {
  local function
  function=$(function_of mlx5_5)
  expect_match "$function" '^/sys/devices/pci[0-9a-f]{4}:[0-9a-f]{2}(/[0-9a-f:]{10}\.0){4}$'
  expect_equal "$(cd / && cat "$function"/{vendor,device,numa_node,max_link_speed,max_link_width} | xargs)" \
    '0x15b3 0x101b 1 16.0 GT/s PCIe 16'
  expect_equal "$(ls "$function/net")" ib5
  expect_equal "$(realpath /sys/class/net/ib5/device)" "$function"
  expect_equal "$(realpath "/sys/bus/pci/devices/${function##*/}")" "$function"
  expect_equal "$(</sys/class/net/ib5/mtu)" 9000
  expect_equal "$(nearness mlx5_0 mlx5_1) $(nearness mlx5_0 mlx5_2) $(nearness mlx5_0 mlx5_4)" '6 4 3'
}

a_plain_run_has_a_bus_too() {
  urxe run --isolate --profile connectx-5 -- lstopo-no-graphics --whole-io --of xml >topology.xml
  expect_equal "$(count_in "//object[starts-with(@pci_type, '0200 [15b3:1017]')]/object[@name='urxe0']")" 1
  diff <(ls /sys/bus/pci/devices) <(urxe run --isolate -- ls /sys/bus/pci/devices | grep -v ^00e0:)
}

hosts_differ() {
  expect_match "$(ibv_devinfo)" 'urxe0.*4119.*urxe1.*4119'
  expect_match "$(urxe on store2 ibv_devinfo)" 'fast.*4119.*port:.2.*slow.*0x8086'
  expect_equal "$(urxe on store1 ls /sys/class/net | xargs)" 'eth0 eth1 eth2 lo'
  across ibv_rc_pingpong -g 1 -n 10
}

a_file_describes_the_hosts() {
  mkdir site
  printf 'version = 1\nextends = "connectx-5"\n[port]\nphys_port_cnt = 2\n' >site/dual.toml
  cat >site/nodes.toml <<'FILE'
version = 1
[[host]]
count = 2
profile = "connectx-5"
nics = 2
[[host]]
name = "store"
count = 2
nics = [{ name = "fast", profile = "dual.toml" }, { name = "slow", profile = "e810" }]
FILE
  inside '--nodes site/nodes.toml' hosts_differ
  echo 'socket = 2' >>site/nodes.toml
  expect_status 125 urxe cluster --nodes site/nodes.toml -- true 2>errors
  expect_one_line errors 'site/nodes.toml:10: .*"socket"; the nearest is sockets'
}

check inside '--nodes gpu' lstopo_shows_a_gpu_server
check inside '--nodes gpu --hosts 1' paths_give_distances
check a_plain_run_has_a_bus_too
check a_file_describes_the_hosts
