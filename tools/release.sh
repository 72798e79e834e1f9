# The last release, built from the repository's history, for the test of upgrading from it.

readonly RELEASE_COMMIT=bb7006a981771784365b7b8fbc19db89e80191d4

# In the directory of the commit's sources.  The test needs neither its service nor its speed.
release_make() {
	make -s -j"$(nproc)" -C "$build/release-$RELEASE_COMMIT" PG_CONFIG="$PG_CONFIG" CC="${CC:-gcc}" \
		CFLAGS=-O0 COPT= HAVE_OPENCL= "$@"
}

unpack_release() {
	local sources=$build/release-$RELEASE_COMMIT
	[[ ! -d $sources ]] || return 0
	mkdir -p "$sources.part" &&
		git archive "$RELEASE_COMMIT" | tar -x -C "$sources.part" &&
		mv "$sources.part" "$sources"
}

# Installs the release into a private copy of PostgreSQL, which the server's user may install over.
# Exports FLASH_RELEASE_BINDIR.
stage_release() {
	local root=$scratch/release/root
	if ! git cat-file -e "$RELEASE_COMMIT" 2>/dev/null; then
		echo "skipped: there is no git history with the release, ${RELEASE_COMMIT:0:7}"
		return "$EXIT_SKIPPED"
	fi
	mkdir "$scratch/release" &&
		build=$scratch/release copy_installation &&
		unpack_release &&
		release_make install DESTDIR="$root" &&
		chown --recursive --no-dereference "$(as_server id -u)" "$root" || return 1
	FLASH_RELEASE_BINDIR=$root$("$PG_CONFIG" --bindir)
	export FLASH_RELEASE_BINDIR
}
