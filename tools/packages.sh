# Installs the packages that a command needs and the machine lacks: Debian's or Ubuntu's, and Python's.

readonly BUILD_PACKAGES=(gcc libc6-dev make perl libicu-dev ocl-icd-opencl-dev)
readonly NO_CLUSTER=/etc/postgresql-common/createcluster.d/flash-dev.conf

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >/dev/null ||
		die "apt-get $1 failed; install the packages yourself, or set FLASH_INSTALL=no to do without"
}

have_postgres() {
	[[ -x $("$PG_CONFIG" --bindir)/postgres && -e $("$PG_CONFIG" --includedir-server)/postgres.h ]]
} 2>/dev/null

# A server that is installed already is preferred to the distribution's default.
install_postgres() {
	local version
	version=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | cut -d/ -f5 | sort -n | tail -1)
	[[ ${version%.*} -ge $OLDEST_POSTGRES ]] ||
		version=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
	[[ $version -ge $OLDEST_POSTGRES ]] ||
		die "this system offers PostgreSQL $version; install $OLDEST_POSTGRES or later and run again"

	# Without this setting, installing a server creates a cluster and starts it.
	as_root mkdir -p "${NO_CLUSTER%/*}"
	echo "create_main_cluster = false" | as_root tee "$NO_CLUSTER" >/dev/null
	(
		trap 'as_root rm "$NO_CLUSTER"' EXIT
		apt_get install --no-install-recommends --no-upgrade postgresql-{,server-dev-}"$version"
	)
	PG_CONFIG=/usr/lib/postgresql/$version/bin/pg_config
}

# need PACKAGE...: those packages and what a build needs, with PostgreSQL unless one was chosen.
need() {
	local package missing=() postgres=
	[[ ${FLASH_INSTALL:-} != no && -e /etc/debian_version ]] || return 0

	for package in "${BUILD_PACKAGES[@]}" "$@"; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	[[ $PG_CONFIG != pg_config ]] || have_postgres || postgres="PostgreSQL (without a cluster)"
	[[ ${missing[*]}$postgres ]] || return 0

	say "installing with apt-get:" "${missing[@]}" "$postgres"
	apt_get update
	apt_get install --no-install-recommends "${missing[@]}"
	[[ ! $postgres ]] || install_postgres
}

# need_python NAME FILE...: sets venv, an environment in build/ with those files' requirements.
need_python() {
	local requirements=("${@:2}")
	venv=$top/build/$1-venv

	# The jobs of several versions may want it at once.
	{
		flock 9
		cat "${requirements[@]}" | cmp -s - "$venv/installed" && return

		say "installing with pip into $venv:" "${requirements[@]}"
		python3 -m venv --clear "$venv"
		"$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${requirements[@]/#/-r}"
		cat "${requirements[@]}" >"$venv/installed"
	} 9>"$venv.lock"
}
