# ./dev stage: builds in build/VERSION and installs into a private copy of PostgreSQL.
#
# PostgreSQL finds its libraries and extensions relative to its own executable.  So the copy has
# the real installation's layout under another root, with the programs copied and all else linked.

readonly OLDEST_POSTGRES=15
readonly KERNEL_CACHE=$top/build/kernel-cache
PG_CONFIG=${PG_CONFIG:-pg_config}

# Sets build, the directory of the objects, and empties it if they are another installation's.
choose_build_directory() {
	local version identity
	command -v "$PG_CONFIG" >/dev/null ||
		die "found no $PG_CONFIG; install PostgreSQL's server headers, or set PG_CONFIG"
	version=$(major_version)
	((version >= OLDEST_POSTGRES)) || die "flash needs PostgreSQL $OLDEST_POSTGRES or later, not $version"
	build=$top/build/$version${FLASH_VARIANT:-}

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

# quick_make DIRECTORY ARGUMENT...: runs make in another source tree, without optimization, which is
# most of the compiler's time.  The option is in CPPFLAGS, since that follows the core's own -O3.
quick_make() {
	make -s -j"$(nproc)" -C "$1" PG_CONFIG="$PG_CONFIG" CC="${CC:-gcc}" COPT= \
		CPPFLAGS="$("$PG_CONFIG" --cppflags) -O0 -g0" "${@:2}"
}

# borrow_objects BUILD DIRECTORY...: takes what is newer in another build, to save compiling it.
borrow_objects() {
	env -C "$1" cp --archive --update --parents "${@:2}" "$build"
}

# conda's programs do not relocate.  Their directories are strings that its installer writes over
# long placeholders, which leaves room to put a root in front.  Other builds have no such string.
rewrite_padded_directory() {
	ROOT=$1 DIRECTORY=$2 perl -0777 -i -pe '
		my $room = length $ENV{ROOT};
		s/(?<=\0)\Q$ENV{DIRECTORY}\E\0{$room}(?=\0)/$ENV{ROOT}$ENV{DIRECTORY}/g' "${@:3}"
}

# Makes $build/root.
copy_installation() {
	local root=$build/root real_bindir directory option
	real_bindir=$("$PG_CONFIG" --bindir)
	as_server test -x "$real_bindir/postgres" ||
		die "user $(as_server id -un) cannot run $real_bindir/postgres"

	make_shared_directory "$root"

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

# Drivers take many seconds to compile the kernels, so all clusters and versions share a cache.
make_kernel_cache() {
	if [[ ! -e $KERNEL_CACHE ]] || ! as_server test -w "$(realpath "$KERNEL_CACHE")"; then
		make_shared_directory "$KERNEL_CACHE"
		chown "$(as_server id -u)" "$KERNEL_CACHE/"
	fi
}

# Sets build, and bindir, where the staged programs are.
find_stage() {
	build=$top/build/$(major_version)${FLASH_VARIANT:-}
	bindir=$(realpath -m "$build/root")$("$PG_CONFIG" --bindir)
}

stage() {
	local lock
	mkdir -p build
	exec {lock}>build/lock
	flock "$lock"

	choose_build_directory
	[[ -O $build/root && -e $build/root/complete ]] || copy_installation
	make_kernel_cache
	run_make install DESTDIR="$(realpath "$build/root")" >&2
	find_stage

	exec {lock}>&-
}
