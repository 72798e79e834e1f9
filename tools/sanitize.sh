# ./dev test --sanitize and ./dev fuzz: builds with AddressSanitizer and UBSan, in directories of their own.

readonly SANITIZERS="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer"
readonly FUZZ_SECONDS=60

# Jobs inherit these.  Memory is left to contexts and to the end of a process, so leaks are not looked
# for.  The server measures its stack by the addresses of variables, which must therefore stay on it.
use_sanitizers() {
	export FLASH_VARIANT=-sanitize COPT=$SANITIZERS
	export ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1
	export UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
}

# Sets preload, for the server is not linked with the sanitizer.  The empty library only has that start
# before all others: Debian's server hangs if it starts inside a call to the C library's locales.
prepare_preload() {
	[[ ${FLASH_VARIANT:-} ]] || return 0
	"${CC:-gcc}" -shared -fsanitize=address -Wl,-z,initfirst -x c /dev/null -o "$scratch/first.so"
	preload="$("${CC:-gcc}" -print-file-name=libasan.so) $scratch/first.so"
}

# fuzz NAME SECONDS.  What earlier runs have found is kept, and so is an input that fails.
fuzz() {
	local corpus=$build/corpus/$1 log=$build/$1.log program=("$build"/test/unit/*/"$1")
	mkdir -p "$corpus"
	if "${program[0]}" -max_total_time="$2" -timeout=60 \
		-artifact_prefix="$build/$1-" "$corpus" >"$log" 2>&1; then
		record ok "fuzz/$1" "$(sed -n 's/^Done //p' "$log")"
	else
		record FAILED "fuzz/$1" "see $log"$'\n'"$(tail -n 60 "$log")"
	fi
}

# run_fuzzers [SECONDS] [NAME...]
run_fuzzers() {
	local seconds=$FUZZ_SECONDS names name
	[[ ! ${1:-} =~ ^[1-9][0-9]*$ ]] || { seconds=$1 && shift; }
	mapfile -t names < <(wanted=("$@") && tests_of unit test/unit/*/fuzz_*.c)
	((${#names[@]} >= ($# ? $# : 1))) || die "the fuzz targets are test/unit/*/fuzz_*.c"

	need clang libclang-rt-dev libomp-dev
	use_sanitizers
	FLASH_VARIANT=-fuzz CC=clang COPT="$SANITIZERS -fsanitize=fuzzer-no-link -DFLASH_LIBFUZZER -w"
	choose_build_directory
	run_make unit UNIT="${names[*]}" LDFLAGS_EX=-fsanitize=fuzzer
	for name in "${names[@]}"; do
		fuzz "$name" "$seconds"
	done
}
