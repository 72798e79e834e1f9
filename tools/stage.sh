# ./dev stage: builds in build/VERSION and installs into a private copy of PostgreSQL.
#
# PostgreSQL finds its libraries and extensions relative to its own executable.  So the copy has
# the real installation's layout under another root, with the programs copied and all else linked.

readonly OLDEST_POSTGRES=15
PG_CONFIG=${PG_CONFIG:-pg_config}

# Sets build, the directory of the objects, and empties it if they are another installation's.
choose_build_directory() {
	local version identity
	command -v "$PG_CONFIG" >/dev/null ||
		die "found no $PG_CONFIG; install PostgreSQL's server headers, or set PG_CONFIG"
	version=$("$PG_CONFIG" --version)
	[[ $version =~ [0-9]+ ]]
	((BASH_REMATCH[0] >= OLDEST_POSTGRES)) ||
		die "flash needs PostgreSQL $OLDEST_POSTGRES or later, not $version"
	build=$top/build/${BASH_REMATCH[0]}

	identity=$({ "$PG_CONFIG" && ls "$("$PG_CONFIG" --sharedir)/extension"; } | cksum)
	if [[ $(cat "$build/installation" 2>/dev/null) != "$identity" ]]; then
		[[ -O $build/root ]] && rm -rf "$(realpath "$build/root")"
		rm -rf "$build"
		mkdir -p "$build"
		echo "$identity" >"$build/installation"
	fi
}

# Runs make in the build directory.  The compiler that built PostgreSQL need not be installed.
run_make() {
	make -s --no-print-directory -j"$(nproc)" -C "$build" -f "$top/Makefile" \
		PG_CONFIG="$PG_CONFIG" CC="${CC:-gcc}" "$@"
}

# conda's programs do not relocate.  Their directories are strings that its installer writes over
# long placeholders, which leaves room to put a root in front.  Other builds have no such string.
rewrite_padded_directory() {
	ROOT=$1 DIRECTORY=$2 perl -0777 -i -pe '
		my $room = length $ENV{ROOT};
		s/(?<=\0)\Q$ENV{DIRECTORY}\E\0{$room}(?=\0)/$ENV{ROOT}$ENV{DIRECTORY}/g' "${@:3}"
}

# Makes $build/root.  It is a link to a temporary directory if the server's user cannot enter $build.
copy_installation() {
	local root=$build/root real_bindir directory option
	real_bindir=$("$PG_CONFIG" --bindir)
	as_server test -x "$real_bindir/postgres" ||
		die "user $(as_server id -un) cannot run $real_bindir/postgres"

	rm -rf "$root"
	if as_server test -x "$build"; then
		mkdir "$root"
	else
		ln -s "$(mktemp -d /var/tmp/flash-stage.XXXXXX)" "$root"
		chmod 755 "$root"
	fi

	# Directories are real, so that nothing is ever installed through a link.
	for option in --bindir --pkglibdir --sharedir --includedir-server; do
		directory=$("$PG_CONFIG" "$option")
		mkdir -p "$root$directory"
		cp -Rsf "$directory/." "$root$directory"
	done
	cp --remove-destination "$real_bindir"/{postgres,initdb,pg_*} "$root$real_bindir"
	for option in --pkglibdir --sharedir; do
		rewrite_padded_directory "$(realpath "$root")" "$("$PG_CONFIG" "$option")" \
			"$root$real_bindir"/{postgres,initdb,pg_config}
	done
	find "$root/" -type l -name 'flash*' -delete
	touch "$root/complete"
}

# Sets build, and bindir, where the staged programs are.
stage() {
	local root lock
	mkdir -p build
	exec {lock}>build/lock
	flock "$lock"

	choose_build_directory
	[[ -O $build/root && -e $build/root/complete ]] || copy_installation
	root=$(realpath "$build/root")
	run_make install DESTDIR="$root" >&2
	bindir=$root$("$PG_CONFIG" --bindir)

	exec {lock}>&-
}
