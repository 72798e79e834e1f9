# ./dev test --postgres N: finds that version of PostgreSQL, or installs it from conda-forge.

# The major version of the installation that PG_CONFIG names.
major_version() {
	[[ $("$PG_CONFIG" --version) =~ [0-9]+ ]] && echo "${BASH_REMATCH[0]}"
}

# conda-forge builds with a newer compiler and an older glibc than a system may have.  This takes
# away a warning option that gcc 13 and older refuse, and a header that glibc no longer has.
adapt_to_system_compiler() {
	sed -i 's/ -Wmissing-variable-declarations//' "$1/lib/pgxs/src/Makefile.global"
	sed -i '/^#define HAVE_XLOCALE_H/d' "$1/include/server/pg_config.h"
}

# install_from_conda VERSION DIRECTORY: PostgreSQL and pgvector.  Prints the reason if it cannot.
install_from_conda() {
	local version=$1 tool prefix packages=("postgresql=$1")

	# conda-forge's builds of pgvector for PostgreSQL 15 end at 0.5, and flash_pgvector needs 0.7.
	((version < 16)) || packages+=("pgvector>=0.7")
	if [[ ${FLASH_INSTALL:-} == no ]]; then
		echo "it is not installed, and FLASH_INSTALL is no"
		return 1
	elif ! tool=$(type -P micromamba || type -P mamba || type -P conda); then
		echo "it is not installed, and there is no micromamba, mamba or conda to install it"
		return 1
	fi

	say "installing ${packages[*]} with $tool into $2"
	make_shared_directory "$2" || return
	prefix=$(realpath "$2")/prefix
	if ! "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
		"${packages[@]}" >&2; then
		echo "$tool could not install it"
		return 1
	fi
	adapt_to_system_compiler "$prefix" && touch "$2/complete"
}

# Sets PG_CONFIG to that of a major version, or records that the version is skipped and fails.
find_postgres() {
	local version=$1 conda=$top/build/conda-$1 reason
	for PG_CONFIG in "$PG_CONFIG" "/usr/lib/postgresql/$version/bin/pg_config"; do
		have_postgres && [[ $(major_version) == "$version" ]] && return
	done
	if [[ ! -O $conda/complete ]] && ! reason=$(install_from_conda "$version" "$conda"); then
		record skipped "PostgreSQL $version" "$reason"
		return 1
	fi
	PG_CONFIG=$(realpath "$conda")/prefix/bin/pg_config
}
