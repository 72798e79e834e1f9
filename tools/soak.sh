# ./dev soak: the model-based test, for as long as is asked, with its figures shown as they come.

run_soak() {
	local seconds=${1:-600} status=0
	[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "soak takes a number of seconds, such as 600"
	need libipc-run-perl
	stage
	make_scratch
	copy_tap_tests
	FLASH_SOAK_SECONDS=$seconds OMP_WAIT_POLICY=passive prove_tap_test index_model || status=$?
	say "see $build/log"
	return "$status"
}
