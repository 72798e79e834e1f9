# What the commands of ./dev share: messages, the count of results, and the user of servers.

readonly EXIT_SKIPPED=77
passed=0 failed=0 skipped=0

say() {
	echo "dev: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# record ok|FAILED|skipped NAME [NOTE]
record() {
	printf '%-8s%-32s%s\n' "$1" "$2" "${3:-}"
	case $1 in
		ok) ((++passed)) ;;
		skipped) ((++skipped)) ;;
		*) ((++failed)) ;;
	esac
}

# check NAME COMMAND...: records how the command ends, and shows its output if it fails.
check() {
	local output status=0 start=$SECONDS
	output=$("${@:2}" 2>&1) || status=$?
	case $status in
		0) record ok "$1" "$((SECONDS - start)) s" ;;
		"$EXIT_SKIPPED") record skipped "$1" "${output##*skipped: }" ;;
		*) record FAILED "$1" "exit status $status"$'\n'"$output" ;;
	esac
}

summarise() {
	((skipped == 0)) || echo "$skipped skipped"
	echo "$passed passed, $failed failed"
	((failed == 0))
}

# PostgreSQL refuses to run as root.  The environment is kept, because it may name OpenCL drivers.
as_server() {
	if ((EUID == 0)); then
		setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	else
		"$@"
	fi
}
