# ./dev test-install: installs the last commit from a clone, from "make dist" and from "make deb".
#
# Each goes into a private copy of PostgreSQL, and runs only when every source tree is gone.

# user_make DIRECTORY ARGUMENT...: make, as the README has it.
user_make() {
	make -s -j"$(nproc)" -C "$1" PG_CONFIG="$PG_CONFIG" CC="${CC:-gcc}" "${@:2}"
}

install_clone() {
	user_make "$sources/clone" &&
		user_make "$sources/clone" install DESTDIR="$scratch/clone/root"
}

# The archive has the sources that the tests are run on, so its build need not be optimized too.
install_dist() {
	quick_make "$sources/clone" dist &&
		unzip -q "$sources"/clone/flash-*.zip -d "$sources" &&
		perl test/install/meta.pl "$sources"/flash-* &&
		quick_make "$sources"/flash-* &&
		quick_make "$sources"/flash-* install DESTDIR="$scratch/dist/root"
}

# From the unpacked archive.  apt says whether the dependencies can be met, and installs nothing.
install_deb() {
	quick_make "$sources"/flash-* deb &&
		apt-get install --simulate "$sources"/flash-*/*.deb &&
		dpkg-deb --extract "$sources"/flash-*/*.deb "$scratch/deb/root"
}

# check runs this in a shell of its own, which stops the cluster when it ends.
search_with() {
	bindir=$scratch/$1/root$("$PG_CONFIG" --bindir)
	make_scratch
	start_cluster fsync=off &&
		"$bindir/psql" --no-psqlrc --quiet --set ON_ERROR_STOP=1 --file test/install/search.sql
}

# A job: the ways that are named, and then deb, which needs what dist has built.
install_group() {
	local way ways=("$@") sources
	if [[ ! -e .git ]]; then
		record skipped install "this is not a git checkout"
		return
	fi
	make_scratch
	sources=$scratch/sources
	git clone --quiet "$top" "$sources/clone"
	if [[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]]; then
		ways+=(deb)
	else
		record skipped install/deb "this PostgreSQL is not Debian's"
	fi

	for way in "${ways[@]}"; do
		mkdir "$scratch/$way"
		build=$scratch/$way copy_installation
		check "install/$way" "install_$way"
	done
	rm -rf "$sources"
	for way in "${ways[@]}"; do
		check "search/$way" search_with "$way"
	done
}

# plan_install WAY...
plan_install() {
	need git unzip dpkg-dev pocl-opencl-icd
	choose_build_directory
	make_kernel_cache

	# This goes first, beside the unit tests, so that they have cached the kernels when others need them.
	add_job long_jobs install_group "$@"
}
