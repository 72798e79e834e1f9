# The last release, built from the repository's history, for the test of upgrading from it.

readonly RELEASE_COMMIT=bb7006a981771784365b7b8fbc19db89e80191d4

unpack_release() {
	local sources=$build/release-$RELEASE_COMMIT
	[[ ! -d $sources ]] || return 0
	mkdir -p "$sources.part" &&
		git archive "$RELEASE_COMMIT" | tar -x -C "$sources.part" &&
		mv "$sources.part" "$sources"
}

# Installs the release into a private copy of PostgreSQL, which the server's user may install over.
# The test does not need the release's device service.  Exports FLASH_RELEASE_BINDIR.
stage_release() {
	local root=$scratch/release/root
	if ! git cat-file -e "$RELEASE_COMMIT" 2>/dev/null; then
		echo "skipped: there is no git history with the release, ${RELEASE_COMMIT:0:7}"
		return "$EXIT_SKIPPED"
	fi
	mkdir "$scratch/release" &&
		build=$scratch/release copy_installation &&
		unpack_release &&
		quick_make "$build/release-$RELEASE_COMMIT" install HAVE_OPENCL= DESTDIR="$root" &&
		chown --recursive --no-dereference "$(as_server id -u)" "$root" || return 1
	FLASH_RELEASE_BINDIR=$root$("$PG_CONFIG" --bindir)
	export FLASH_RELEASE_BINDIR
}
