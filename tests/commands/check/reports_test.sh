#!/bin/bash
# What `urxe check` prints, writes and exits with.
# shellcheck disable=SC2016 # For other shells.
source tests/harness/harness.sh
source tests/commands/check/fragments.sh

fragments=$stage/fragments
build_fragments "$fragments"

checked() { urxe check --isolate "$@" >out.log 2>errors.log; }

line_of() { awk -v kind="$1" -v text="$2" '/^### / { ours = $2 == kind } ours && index($0, text) { print NR; exit }' "$stage/docs/check.md"; }

names_the_line() {
  expect_status 1 checked -- "$fragments" buffer-reused wrong
  local posted
  posted=$(line_of buffer-reused 'post(')
  expect_match "$(head -n 4 errors.log)" "^urxe check: buffer-reused: a WRITE's buffer changed before the \
device had read it \(qp 0x[0-9a-f]+, wr_id 1, byte 0\)
  posted at      post \(fragments.c:[0-9]+\), wrong1 \(check.md:$posted\), main \(main.c:[0-9]+\)
  registered at  use_memory \(fragments.c:[0-9]+\), open_end .*
  Wait for its completion"
  expect_match "$(tail -n 1 errors.log)" '^urxe check: 1 finding, 10 leaks$'
}

names_the_line_when_built_with() {
  build_fragments "$PWD/program" "$@"
  expect_status 1 checked -- ./program dead-key wrong
  grep -E "^  posted at +post \(fragments.c:[0-9]+\), wrong[0-9]+ \(check.md:$(line_of dead-key 'post(')\)" errors.log
}

gives_offsets_without_debug_information() {
  strip -o bare "$fragments"
  expect_status 1 checked --json report.json -- ./bare buffer-reused wrong
  grep -E '^  posted at +bare\+0x[0-9a-f]+, bare\+0x' errors.log
  local offset
  offset=$(printf %x "$(jq '.findings[0].places[0].frames[2].offset' report.json)")
  expect_match "$(addr2line -e "$fragments" "$offset")" "check.md:$(line_of buffer-reused 'post(')"
}

demangles() {
  printf '%s\n' '#include <infiniband/verbs.h>' \
    'void Rust(ibv_context* c) __asm__("'"$1"'");' 'void Rust(ibv_context* c) { ibv_alloc_pd(c); }' \
    'namespace net { template <typename T> struct Link { void Open(T c) { Rust(c); } }; }' \
    'int main() { net::Link<ibv_context*>().Open(ibv_open_device(*ibv_get_device_list(nullptr))); }' >'a<b>.cc'
  c++ -g 'a<b>.cc' -o program -libverbs
  checked -- ./program
  grep -F "created at $2 (a<b>.cc:3), net::Link<ibv_context*>::Open (a<b>.cc:4), main (a<b>.cc:5)" errors.log
}

counts_a_place_once_over_all_processes() {
  expect_status 1 checked --json report.json --junit report.xml -- sh -c '
    for _ in 1 2; do "$1" buffer-reused wrong; done
    "$2" run --isolate -- "$1" buffer-reused wrong
    "$1" dead-key wrong' - "$fragments" "$installation/bin/urxe"
  expect_equal "$(grep -c '^urxe check: buffer-reused: a ' errors.log)" 1
  grep -E '^urxe check: buffer-reused: .*3 times' errors.log
  expect_equal "$(jq -c '[.ok, .exit_status, (.findings | map(.kind, .count))]' report.json)" \
    '[false,0,["buffer-reused",3,"dead-key",1]]'
  expect_equal "$(xmllint --xpath 'concat(count(//testcase), count(//failure))' report.xml)" 32
}

keeps_the_status() {
  expect_status 7 checked -- sh -c '"$1" buffer-reused right; exit 7' - "$fragments"
  expect_status 1 checked -- sh -c '"$1" buffer-reused wrong; exit 7' - "$fragments"
  expect_status 127 checked -- no-such-program
  checked -- true
  expect_equal "$(<errors.log)" 'urxe check: the command never opened the device, so nothing was checked'
}

reports_before_the_command_ends() {
  urxe check --isolate -- sh -c '"$1" dead-key wrong; exec sleep 100' - "$fragments" 2>errors.log &
  eventually grep -q '^urxe check: dead-key' errors.log
  kill $!
  expect_status 1 wait $!
}

sets_findings_aside() {
  local command=(--json report.json -- "$fragments" buffer-reused wrong) frame
  checked --allow dead-key --allow leak,buffer-reused "${command[@]}"
  expect_equal "$(jq -c '[.ok, .findings, .leaks, .set_aside[-1].set_aside_by]' report.json)" '[true,[],[],"--allow"]'
  for frame in wrong1 'wr*' check.md "check.md:$(line_of buffer-reused 'post(')" fragments use_memory; do
    # As an editor on Windows saves it.
    printf '\xef\xbb\xbfversion = 1\r\n[[suppress]]\r\nkind = "buffer-reused"\r\nframe = "%s"\r\n' "$frame" >ours.toml
    checked --suppressions ours.toml "${command[@]}"
  done
  sed -i s/use_memory/elsewhere/ ours.toml
  expect_status 1 checked --suppressions ours.toml "${command[@]}"
  sed -i 's/elsewhere/*/; s/buffer-reused/dead-key/' ours.toml
  expect_status 1 checked --suppressions ours.toml "${command[@]}"
}

# The file of the manual, changed by SED_SCRIPT, is refused with REGEX.
refuses_suppressions() {
  sed -n '/^```toml/,/^```$/ { /```/!p }' "$stage/docs/check.md" >ours.toml
  checked --suppressions ours.toml -- true
  sed -i "$1" ours.toml
  expect_status 125 checked --suppressions ours.toml -- true
  expect_one_line errors.log "$2"
}

sees_both_ends_of_separate_commands() {
  subcommand=check use_own_fabric
  local port
  port=$(free_port)
  "${server_run[@]}" ibv_rc_pingpong -g 0 -s 8 -m 512 -p "$port" >server.log 2>&1 &
  server=$!
  await_listener "$server" "$port"
  expect_status 1 "${client_run[@]}" ibv_rc_pingpong -g 0 -s 8 -m 1024 -p "$port" 127.0.0.1 >client.log 2>&1
  grep -E '^urxe check: ends-disagree: .* has a path MTU of 1024, but its peer, .* has 512' client.log
  expect_status 1 wait "$server"
}

# A program that branches on FIELD of a completion that has failed ends with STATUS.
valgrind_sees_a_use_of() {
  printf '#include "%s"\nint main() { start(); a.rkey = 1; post(&a, IBV_WR_RDMA_WRITE, 8); if (complete(&a).%s == 77) puts(""); }' \
    "$stage/tests/commands/check/fragments.c" "$1" | cc -w -x c - -o program -libverbs -lrdmacm
  expect_status "$2" checked -- valgrind -q ./program
}

the_matrix_checks() {
  local command=(--profile full --profile connectx-6 --json report.json -- "$fragments" buffer-reused wrong)
  expect_status 1 urxe matrix "${command[@]}" >table.log
  expect_equal "$(grep -c '^    buffer-reused: ' table.log)" 2
  grep 'posted at' urxe-matrix/full.log
  expect_equal "$(jq -c '.runs[0] | [.result, .findings[].kind]' report.json)" '["failed","buffer-reused"]'
  urxe matrix --no-check "${command[@]}"
  urxe matrix --allow buffer-reused "${command[@]}"
}

# A request that has to wait for those before it is read late in any run.
a_plain_run_reads_a_queued_buffer_late() {
  printf '#include "%s"\n%s' "$stage/tests/commands/check/fragments.c" 'int main() {
    start();
    post(&a, IBV_WR_SEND, 0);
    while (post(&a, IBV_WR_RDMA_WRITE, SIZE) == 0) continue;
    a.buffer[SIZE - 1] = 1;
    receive(&b);
    for (int i = 0; i < DEPTH; ++i) succeed(&a);
    MUST(b.buffer[SIZE - 1] == 1);
  }' | cc -w -x c - -o program -libverbs -lrdmacm
  urxe run --isolate -- ./program
}

back_pressure_is_no_finding_on() {
  checked --profile "$1" -- "$fragments" send-queue-overrun/back-pressure-is-right right
}

# The hooks must not get in the way of a program that looks functions up.
works_through_dlsym() {
  cat >program.c <<'PROGRAM'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#define CALL(library, name) ((typeof(name)*)dlsym(library, #name))
int main() {
  struct rdma_cm_id* id;
  struct sockaddr_in to = {AF_INET, 1, {0x0100007f}};
  if (CALL(RTLD_DEFAULT, rdma_create_id)(0, &id, 0, RDMA_PS_TCP)) return 1;
  void* library = dlopen("librdmacm.so.1", RTLD_LAZY);
  if (CALL(library, rdma_resolve_addr)(id, 0, (struct sockaddr*)&to, 1000)) return 2;
  return CALL(library, rdma_ack_cm_event)(id->event);
}
PROGRAM
  cc program.c -o program
  checked -- ./program
}

check names_the_line
check back_pressure_is_no_finding_on connectx-5
check back_pressure_is_no_finding_on rxe-6.2
check works_through_dlsym
check names_the_line_when_built_with -O2
check names_the_line_when_built_with -O1 -no-pie -gdwarf-4
check gives_offsets_without_debug_information
check demangles _ZN4mine4open17h0123456789abcdefE mine::open
check demangles _RNvCs1234_4mine4open mine::open
check counts_a_place_once_over_all_processes
check keeps_the_status
check reports_before_the_command_ends
check sets_findings_aside
check refuses_suppressions s/buffer-reused/reuse/ 'ours.toml:4: there is no kind "reuse"; the kinds are buffer-reused, '
check refuses_suppressions s/^frame/function/ 'ours.toml:5: there is no key "function"'
check refuses_suppressions /^frame/d 'ours.toml:3: no frame'
check refuses_suppressions 's/= 1/= 2/' 'version'
check sees_both_ends_of_separate_commands
check valgrind_sees_a_use_of wr_id 0
check valgrind_sees_a_use_of opcode 1
check valgrind_sees_a_use_of byte_len 1
check the_matrix_checks
check a_plain_run_reads_a_queued_buffer_late
