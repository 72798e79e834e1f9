# What the commands of ./dev share: messages, the count of results, and the user of servers.

readonly EXIT_SKIPPED=77

# What the names of results start with, when several versions of PostgreSQL are tested.
label=

say() {
	echo "dev: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# Results are counted in a file, because jobs record them too.
start_counting() {
	FLASH_RESULTS=$(mktemp -t flash-results.XXXXXX)
	export FLASH_RESULTS
	trap 'rm -f "$FLASH_RESULTS"' EXIT
}

# record ok|FAILED|skipped NAME [NOTE]
record() {
	printf '%-8s%-36s%s\n' "$1" "$label$2" "${3:-}"
	echo "$1 $label$2" >>"$FLASH_RESULTS"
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
	local passed failed skipped
	passed=$(grep -c ^ok "$FLASH_RESULTS" || true)
	failed=$(grep -c ^FAILED "$FLASH_RESULTS" || true)
	skipped=$(grep -c ^skipped "$FLASH_RESULTS" || true)
	((failed == 0)) || grep ^FAILED "$FLASH_RESULTS"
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

# Makes a directory afresh, for the server's user to read.  It is a link to a temporary directory if
# that user cannot enter the checkout.
make_shared_directory() {
	[[ ! -L $1 || ! -O $1 ]] || rm -rf "$(realpath "$1")"
	rm -rf "$1"
	if as_server test -x "${1%/*}"; then
		mkdir "$1"
	else
		ln -s "$(mktemp -d /var/tmp/flash-stage.XXXXXX)" "$1"
		chmod 755 "$1"
	fi
}
