#!/bin/bash
# shellcheck disable=SC2016 # Commands for other shells.
source tests/harness/harness.sh

export PATH=$stage/examples:$stage/tests/commands/crashtest:$PATH
export NESTED=$installation/bin/urxe

# Runs `urxe crashtest ARG...`, which must end with STATUS and clean up.
crashtest() {
  install -d -m 777 "${scratch:=$PWD/tmp}"
  TMPDIR=$scratch expect_status "$1" urxe crashtest --isolate "${@:2}" >out.log 2>err.log
  expect_equal "$(ls -A "$scratch")" ''
}

log() { crashtest "$1" --file log --check 'log_check {}' "${@:3}" -- log_append log "$2"; }

says() { expect_match "$(cat out.log err.log)" "$1"; }

# Prints the images of the file f that `ARG...` leaves, without their zeros.
images() {
  crashtest 0 --file f --check '{ tr -d "\0" <{} && echo; } >>seen' "$@"
  sort -u seen | paste -s -d ' '
}

sound_log_passes() {
  log 0 persistent "$@"
  says 'PASSED: all 101 images, from 40 writes and 40 persistent FLUSHes \(--seed [0-9]+\)'
  expect_equal "$(log_check log)" '20 records'
  [[ ! -e urxe-crashtest ]]
}

careless_log_is_caught() {
  log 1 "$1"
  says 'WRITE +0x[0-9a-f]+ +[0-9]+ +64  (MISSING|TORN)'
  says 'ATOMIC_WRITE .* present.*record [0-9]+ is damaged'
  [[ $1 == none ]] || says 'FLUSH \(global\) .*persists nothing'
  expect_match "$(<urxe-crashtest/report.txt)" ' 1  WRITE .*is damaged'
  expect_status 1 log_check urxe-crashtest/image
  expect_equal "$(log_check log)" '20 records'

  rm log
  log 0 persistent --images 2
  expect_equal "$(ls urxe-crashtest)" ''
}

smallest_sample_catches_it() { log 1 none --images 2; }

seed_repeats_a_sample() {
  local seed sums=()
  for seed in 1 1 2; do
    rm -f log seen
    crashtest 0 --file log --check 'cksum <{} >>seen' --images 20 --seed $seed -- log_append log none
    says "a sample of (1[0-9]|20) out of over 10\^12 images.*--seed $seed"
    sums+=("$(cksum <seen)")
  done
  [[ ${sums[0]} == "${sums[1]}" && ${sums[0]} != "${sums[2]}" ]]
}

nested_runs_grow_one_log() {
  log 0 persistent --images 2
  crashtest 1 --file log --check 'log_check {}' --images 30 -- \
    sh -c '$NESTED run -- log_append log && $NESTED run --isolate -- log_append log none'
  says 'record (4[1-9]|5[0-9]|60) is damaged'
}

leaves() { expect_equal "$(images -- scribe f "${@:2}")" "$1"; }

stock_provider_is_recorded() {
  export URXE_TEST_PROVIDER=rxe
  expect_equal "$(images --provider rxe -- scribe f map=0,8 write=0,a write=1,b)" ' a ab b'
}

held_writes_are_recorded() {
  expect_equal "$(images --fault ordering -- scribe f map=0,8 write=0,a flush=0,1 write=1,b)" ' a ab'
  expect_status 1 grep 'own stores' err.log
}

other_names_of_the_file_are_recorded() {
  mkdir -m 777 sub
  ln -s sub/real f
  expect_equal "$(images -- sh -c 'cd sub && scribe real map=0,8 write=0,a &&
    ln real other && scribe other map=0,8 write=1,b && scribe third map=0,8 write=2,c')" ' a ab b'
}

replaced_file_begins_afresh() {
  expect_equal "$(images -- sh -c "scribe f map=0,8 write=0,a && $1 &&
    scribe f map=0,8 write=1,b")" ' b'
  says 'replaced or cut short'
}

own_stores_over_remote_ones_are_noted() {
  images -- scribe f map=0,8 write=0,a own=0,b
  says "command's own stores"
}

long_write_is_one_operation() {
  crashtest 1 --file f --check 'size=$(tr -d "\0" <{} | wc -c); [ $((size % 100000)) = 0 ]' -- \
    scribe f map=4096,200000 fill=5,100000
  says '1  WRITE +0x[0-9a-f]+ +4101 +100000  TORN'
}

sparse_file_stays_sparse() {
  crashtest 0 --file f --check '[ $(stat -c %s {}) -gt 1000000000000 -a $(stat -c %b {}) -lt 1000 ]' \
    -- scribe f map=$((1 << 40)),$((32 << 20)) write=0,abc
}

checker_may_spoil_its_image() {
  crashtest 0 --file f --check "[ ! -e {}.wal ] && { tr -d '\0' <{} && echo; } >>seen && $1" -- \
    scribe f map=0,8 write=0,a write=1,b
  expect_equal "$(sort -u seen | paste -s -d ' ')" ' a ab b'
  expect_equal "$(tr -d '\0' <f)" ab
}

kept_image_is_unspoiled() {
  crashtest 1 --file f --check 'grep -q a {}; status=$?; echo spoiled >{}; exit $status' -- \
    scribe f map=0,8 write=0,a
  says 'before the first remote write'
  cmp urxe-crashtest/image <(head -c 8 /dev/zero)
}

hanging_checker_fails_its_image() {
  crashtest 1 --file f --timeout 2 --check 'grep -q a {} || { setsid sleep 100 & echo $! >pid; yes; }' \
    -- scribe f map=0,8 write=0,a
  says 'did not end within --timeout 2 s'
  has_ended "$(<pid)"
}

odd_paths_stay_one_word() {
  local scratch="$PWD/it's \$(a) \"dir\"" file=$'a b\'"$x\n.log' keep="kept 'here'"
  crashtest 1 --file "$file" --keep "$keep" \
    --check "test -f {} -a -f '{}' -a -f \"{}\" -a \"\$(tr -d '\0' <{})\" = a" -- \
    scribe "$file" map=0,8 write=0,a
  expect_status 1 sh -c "$(tail -n 1 out.log)"
  cp "$file" "$keep/image"
  sh -c "$(tail -n 1 out.log)"
}

no_verdict() {
  crashtest 2 --file f --check "$2" -- sh -c "$3"
  says "no verdict: .*$1"
}

is_refused() {
  crashtest 125 "${@:2}" -- touch ran
  expect_one_line err.log "$1"
  [[ ! -e ran ]]
}

missing_command_is_named() { crashtest 127 --file f --check 'true {}' -- no-such-command; }

journal_that_does_not_fit_is_no_pass() {
  crashtest 125 --file f --check 'true {}' -- \
    bash -c 'ulimit -f 20000; scribe f map=0,8000000 fill=0,8000000 fill=0,8000000'
  says 'the journal did not fit'
}

unrecorded_write_is_no_pass() {
  crashtest 125 --file f --check 'true {}' -- scribe f map=0,8 write=0,a starve write=1,b
  says 'no descriptor'
}

file_that_lost_its_first_name_is_recorded() {
  cd "$(mktemp -d -p /dev/shm)" # There, the numbers in /proc/self/maps are those of stat.
  chmod 777 .
  local seen
  seen=$(images -- scribe draft map=0,8 rename write=0,a)
  rm -r "$PWD"
  expect_equal "$seen" ' a'
}

strays_are_ended() {
  images -- sh -c 'setsid sleep 100 & echo $! >pid; scribe f map=0,8 write=0,a'
  has_ended "$(<pid)"
}

interrupt_leaves_nothing() {
  mkdir -m 777 tmp
  TMPDIR=$PWD/tmp env --default-signal=INT urxe crashtest --isolate --file f --check "$1" -- sh -c "$2" &
  eventually test -s pid
  kill -INT $!
  expect_status 130 wait $!
  has_ended "$(<pid)"
  expect_equal "$(ls -A tmp)" ''
}

progress_is_one_line_on_a_terminal() {
  TERM=xterm script -qec "urxe crashtest --isolate --file f --check 'sleep 0.3 # {}' -- \
    scribe f map=0,8 write=0,a" /dev/null >terminal.log
  expect_match "$(<terminal.log)" $'checking image 2 of 2\e\\[\\?7h\r\e\\[KPASSED'
  expect_equal "$(wc -l <terminal.log)" 1
}

check sound_log_passes
check sound_log_passes --fault drop=0.05 --fault duplicate=0.2
check careless_log_is_caught none
check careless_log_is_caught visibility
check smallest_sample_catches_it
check seed_repeats_a_sample
check nested_runs_grow_one_log

check leaves ' a ab abc ac b bc c' map=0,8 write=0,a send=1,b read=2,c
check leaves ' a ab' map=0,8 write=0,a flush-mr=0,0 write=1,b
check leaves ' a ab' map=4096,8 write=0,a map=0,8192 flush=4096,1 write=4097,b
check leaves ' a ab' late=8192,4096 write=0,a flush=0,1 write=1,b
check leaves ' aaaaaaaa baaaaaaa' map=0,8 atomic-write=0,aaaaaaaa add=0,1
check leaves 'ho hoa' map=0,8 own=0,h write=2,a own=1,o
check leaves ' a ab b' map=0,8 write=0,a fork map=0,8 write=1,b
check stock_provider_is_recorded
check held_writes_are_recorded
check other_names_of_the_file_are_recorded
check replaced_file_begins_afresh 'mv f old'
check replaced_file_begins_afresh 'rm f'
check own_stores_over_remote_ones_are_noted
check long_write_is_one_operation
check sparse_file_stays_sparse

check checker_may_spoil_its_image 'echo spoiled >>{}'
check checker_may_spoil_its_image 'rm {}'
check checker_may_spoil_its_image 'touch {}.wal'
check kept_image_is_unspoiled
check hanging_checker_fails_its_image
check odd_paths_stay_one_word

check no_verdict 'the command exited with status 3' 'true {}' 'scribe f map=0,8 write=0,a; exit 3'
check no_verdict 'never opened the device' 'true {}' 'echo skipped >f'
check no_verdict 'left no file' 'true {}' ibv_devinfo
check no_verdict 'no remote write reached' 'true {}' 'scribe f map=0,8 own=0,a flush=0,8'
check no_verdict 'MAP_SHARED' 'true {}' 'scribe f private=0,8 write=0,a'
check no_verdict 'as the command left it.*not found' 'fsck.none {}' 'scribe f map=0,8 write=0,a'
check is_refused 'needs \{\}' --file f --check true
check is_refused 'within quotes' --file f --check true {}
check is_refused 'no regular file' --file . --check 'true {}'
check is_refused 'another --keep' --file urxe-crashtest/image --check 'true {}'
check is_refused 'cannot keep .*Not a directory' --file f --check 'true {}' --keep case.log
check is_refused 'cannot keep .*Permission denied' --file f --check 'true {}' --keep ../new/kept
check is_refused 'cannot read --file' --file case.log/f --check 'true {}'
check is_refused 'would overwrite' --file f --check 'true {}' --pcap ./f
check is_refused 'leaves no time' --file f --check 'true {}' --timeout 0
check is_refused 'images.* 2 to' --file f --check 'true {}' --images -1
check is_refused 'file is required' --check 'true {}'
check missing_command_is_named
check journal_that_does_not_fit_is_no_pass
check unrecorded_write_is_no_pass
check file_that_lost_its_first_name_is_recorded

check strays_are_ended
check interrupt_leaves_nothing 'true {}' 'echo $$ >pid; exec sleep 100'
check interrupt_leaves_nothing 'echo $$ >pid; exec sleep 100 # {}' 'scribe f map=0,8 write=0,a'
check progress_is_one_line_on_a_terminal
