# Runs groups of tests and checks side by side, one for each processor.
#
# A job is a process of its own, "./dev job PG_CONFIG LABEL FUNCTION ARGUMENT...".  Everything is
# built and installed before the first one starts, so jobs only read what they share.

# Jobs start in this order, and lone ones only when all others have ended.
long_jobs=() short_jobs=() lint_jobs=() lone_jobs=()

# These run beside all others, and use tools/when-idle to take only the time that those leave.
idle_jobs=()

# add_job LIST FUNCTION ARGUMENT...: for the current PostgreSQL.  A function with nothing to do is left out.
add_job() {
	local -n list=$1
	(($# == 2)) || list+=("$(printf '%q ' "$PG_CONFIG" "$label" "${@:2}" | sed 's/ $//')")
}

# start_jobs WIDTH JOB...
start_jobs() {
	printf '%s\n' "${@:2}" | xargs --no-run-if-empty --max-lines=1 --max-procs="$1" "$top/dev" job ||
		record FAILED jobs "one ended before it had run all of its tests"
}

run_jobs() {
	(
		# A background process would otherwise ignore Ctrl-C.
		trap - INT
		start_jobs 1 "${idle_jobs[@]}"
	) &
	start_jobs "$(nproc)" "${long_jobs[@]}" "${short_jobs[@]}" "${lint_jobs[@]}"
	start_jobs 1 "${lone_jobs[@]}"
	wait
}

run_job() {
	PG_CONFIG=$1 label=$2
	find_stage
	"${@:3}"
}
