#!/bin/bash
# What Wireshark makes of our connection messages. Needs root.
source tests/harness/harness.sh
source tests/harness/cm_pair.sh
source tests/harness/hosts.sh

start_capture() {
  on "$client_host" tcpdump -i veth0 --immediate-mode -U -w - udp port 4791 \
    >capture 2>tcpdump.log &
  eventually grep -qs listening tcpdump.log
}

# Prints each InfiniBand FIELD of the first packet that matches FILTER, and fails if there is none.
fields() {
  local field options=()
  for field in "${@:2}"; do options+=(-e "infiniband.$field"); done
  tshark -r capture -Y "$1" -T fields -E separator=/s "${options[@]}" 2>>tshark.log | sed -n 1p |
    grep .
}

# A packet must match all of `FILTER...`.
expect_packet() {
  fields "frame$(printf ' && %s' "$@")" bth.opcode || fail "no packet with: $*"
}

expect_nothing_malformed() {
  tshark -r capture -Y '_ws.malformed || _ws.expert.severity >= warning || !infiniband' >odd.log
  test ! -s odd.log
}

cm=infiniband.cm

# A connection over IP version VERSION, from the address CLIENT to SERVER.
connection_is_decoded() {
  local version=$1 client_ip=$2 server_ip=$3
  local client_id client_qpn client_psn server_id server_qpn server_psn
  use_two_hosts 1500
  start_capture
  rping_pair "$server_ip" "$server_ip"
  eventually fields $cm.drsp.localcommid cm.drsp.localcommid

  # Earlier requests may have come before the listener, so start from the reply.
  read -r server_id client_id server_qpn server_psn < <(
    fields $cm.rep cm.rep{,.remotecommid,.localqpn,.startpsn}
  )
  read -r client_qpn client_psn < <(
    fields "$cm.req == $client_id && $cm.req.serviceid.protocol == 6 &&
      $cm.req.serviceid.dport == $cm_port && $cm.req.ip_cm.ipv == $version &&
      $cm.req.ip_cm.sip$version == $client_ip && $cm.req.ip_cm.dip$version == $server_ip &&
      $cm.req.ip_cm.sport > 0" cm.req.{localqpn,startpsn}
  )
  expect_packet "$cm.rtu.localcommid == $client_id" "$cm.rtu.remotecommid == $server_id"

  # Each side sends to the QP, and from the PSN, that the other announced.
  expect_packet "infiniband.bth."{"opcode == 4","destqp == $server_qpn","psn == $server_psn"}
  expect_packet "infiniband.bth."{"opcode == 12","destqp == $client_qpn","psn == $client_psn"}

  # Wireshark files a DREQ's QPN under REQ.
  expect_packet "$cm.dreq."{"localcommid == $client_id","remotecommid == $server_id"} \
    "$cm.req.remoteqpneecn == $server_qpn"
  expect_packet "$cm.drsp."{"localcommid == $server_id","remotecommid == $client_id"}
  expect_nothing_malformed
}

rejection_is_decoded() {
  local client_id
  use_two_hosts 1500
  start_capture
  serve rping -s -p $((cm_port + 1))
  expect_status 255 explained rping -c -p $cm_port -a "$server_address"
  eventually fields $cm.rej.reason cm.rej.reason

  client_id=$(fields "$cm.req.serviceid.dport == $cm_port" cm.req)
  expect_packet "$cm.rej."{"remotecommid == $client_id","msgrej == 0","reason == 8"}
  expect_nothing_malformed
}

provider=urxe
check connection_is_decoded 4 192.0.2.2 192.0.2.1
check connection_is_decoded 6 2001:db8::2 2001:db8::1
check rejection_is_decoded
