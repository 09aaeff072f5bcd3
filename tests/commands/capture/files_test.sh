#!/bin/bash
# `urxe decode` on captures of Linux's rxe, and on files as users have them.
source tests/harness/harness.sh

recorded=$stage/emulator/wire/testdata
rping=$recorded/cm_rping.pcap

flush_is_a_readable_exchange() {
  urxe decode "$recorded/flush_bad_rkey.pcap" | tr -s ' ' | cut -d ' ' -f 1,3- >decoded.log
  diff - decoded.log <<EOF
1 192.0.2.2:51177 > 192.0.2.3:4791 RC FLUSH qp=0x00002d psn=4096 ack_request pkey=0xffff \
placement=1(global) selectivity=0(range) address=0x7fbddb1d0000 rkey=0x00abcd01 length=256 \
icrc=0xb88e8770(linux-rxe) ttl=64 ip_id=10538
2 192.0.2.3:51177 > 192.0.2.2:4791 RC ACKNOWLEDGE qp=0x00002d psn=4096 pkey=0xffff \
nak=2(remote-access-error) msn=0 icrc=0x1fa028a5(right) ttl=64 ip_id=42955
2 packets
EOF
}

all_that_linux_sent_is_sound() {
  local file
  for file in "$recorded"/*.pcap; do
    expect_match "$(urxe decode "$file" | tail -n 1)" '^[1-9][0-9]* RoCEv2 packets?$'
  done
}

any_form_gives_the_same() {
  urxe decode "$rping" >expected
  gzip <"$rping" >'a b.pcap.gz'
  { head -c 1000 "$rping" | gzip && tail -c +1001 "$rping" | gzip; } >two_members
  urxe decode 'a b.pcap.gz' | cmp - expected
  urxe decode two_members | cmp - expected
  urxe decode - <"$rping" | cmp - expected
  gzip <"$rping" | urxe decode - | cmp - expected
}

pipe_is_decoded_as_it_comes() {
  { head -c 1000 "$rping" && sleep 100; } | urxe decode - >decoded.log &
  eventually grep 'CM REP' decoded.log
}

cut_off_capture_decodes_as_far_as_it_goes() {
  head -c 1000 "$rping" >plain
  gzip <"$rping" | head -c -100 >gzipped
  gzip <"$rping" | head -c -4 >only_the_trailer
  local file
  for file in plain gzipped only_the_trailer; do
    urxe decode $file >decoded.log 2>errors.log
    expect_one_line errors.log "\"$file\" is cut off"
    grep 'CM REP' decoded.log
    head -n -1 decoded.log >lines
    cmp -n "$(wc -c <lines)" lines <(urxe decode "$rping")
  done
}

damaged_capture_decodes_up_to_the_damage() {
  { cat "$rping" && printf 'not a record%.0s' {1..10}; } >damaged
  expect_status 125 urxe decode damaged >decoded.log 2>errors.log
  expect_one_line errors.log '"damaged" cannot be read to its end: [a-z]'
  urxe decode "$rping" | cmp - decoded.log
}

# `COMMAND...` makes the file, which is refused with a cause that matches REGEX.
refused() {
  "${@:2}"
  expect_status 125 urxe decode file >decoded.log 2>errors.log
  expect_one_line errors.log "$1"
  expect_status 1 grep 'CM DREP' decoded.log
}

text() { seq 100 >file; }
gzipped_text() { seq 100 | gzip >file; }
half_a_header() { head -c 12 "$rping" >file; }
broken_gzip() { printf '\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff' >file; }
wireless() { { head -c 20 "$rping" && printf '\x69\0\0\0' && tail -c +25 "$rping"; } >file; }

full_disk_is_reported() {
  expect_status 125 urxe decode "$rping" >/dev/full 2>errors.log
  expect_one_line errors.log 'No space left'
}

only_the_decoder_loads_libpcap() {
  ldd "$installation"/bin/urxe "$installation"/lib/urxe/{*.so,urxe-broker} >libraries.log
  expect_status 1 grep libpcap libraries.log
}

check flush_is_a_readable_exchange
check all_that_linux_sent_is_sound
check any_form_gives_the_same
check pipe_is_decoded_as_it_comes
check cut_off_capture_decodes_as_far_as_it_goes
check damaged_capture_decodes_up_to_the_damage
check refused 'cannot open "file": No such file' true
check refused '"file" cannot be read: Is a directory' mkdir file
check refused '"file" is empty' touch file
check refused 'is no pcap or pcapng capture' text
check refused 'is no pcap or pcapng capture' gzipped_text
check refused 'truncated' half_a_header
check refused 'damaged gzip' broken_gzip
check refused 'link type 802.11' wireless
check full_disk_is_reported
check only_the_decoder_loads_libpcap
