# A throw-away cluster of the staged PostgreSQL.  It listens only on a socket in a private directory.

# Sets scratch, a directory of the server's user that is removed on exit.
make_scratch() {
	scratch=$(as_server mktemp -d -t flash.XXXXXX)
	trap remove_scratch EXIT
	trap 'exit 130' INT TERM HUP

	# Nothing in the environment may lead a client to another cluster.
	local name
	for name in "${!PG@}"; do
		[[ $name == PG_* ]] || unset "$name"
	done
}

remove_scratch() {
	if [[ -e $scratch/data/postmaster.pid ]]; then
		in_scratch "$bindir/pg_ctl" stop --silent --pgdata=data --mode=immediate || true
	fi
	[[ ! -e $scratch/server.log ]] || cp "$scratch/server.log" "$build/server.log"
	rm -rf "$scratch"
}

# Runs a command as the server's user, with a home where OpenCL drivers can keep their caches.
in_scratch() {
	local home
	home=$(realpath "$KERNEL_CACHE")
	as_server env -C "$scratch" HOME="$home" XDG_CACHE_HOME="$home" PATH="$bindir:$PATH" \
		${preload:+LD_PRELOAD="$preload"} "$@"
}

# start_cluster [SETTING=VALUE...], and points clients at it.
start_cluster() {
	in_scratch initdb --pgdata=data --username=postgres --auth=trust --locale=C --encoding=UTF8 \
		--no-sync >/dev/null
	printf '%s\n' "listen_addresses=''" "unix_socket_directories='$scratch'" "$@" \
		>>"$scratch/data/postgresql.conf"
	in_scratch pg_ctl start --silent --pgdata=data --log=server.log ||
		die "the server did not start:"$'\n'"$(cat "$scratch/server.log")"
	export PGHOST=$scratch PGUSER=postgres
}
