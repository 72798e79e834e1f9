# What every command of ./dev uses: messages, and the user that servers run as.

say() {
	echo "dev: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# PostgreSQL refuses to run as root.  The environment is kept, because it may name OpenCL drivers.
as_server() {
	if ((EUID == 0)); then
		setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	else
		"$@"
	fi
}
