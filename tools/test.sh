# ./dev test: runs the five kinds of test against a staged PostgreSQL.  Each file counts as one test.

# These test the core's results, the kernels or flash's own files.  Other tests take the same paths
# through PostgreSQL, so with several versions these run only on the last.
readonly ONE_VERSION_TESTS=(
	sql/{exact_device,features_device,filter_device,index_device,kernels}
	sql/{exact_image,exact_lists,exact_partition,index_exact,whole_exact}
	sql/{index_sets,index_sparse,jaccard,index_containment}
	sql/{index_buckets,index_drift,index_islands,index_recall,index_ring,whole_bands,whole_pairs}
	sql/{index_auto,index_long_values,index_secondary_lists,whole_lists}
	tap/{device_faults,device_memory,device_rights,oclgrind,old_processor,release}
	tap/{image_foreign,image_restore,image_rewind,image_space,index_reuse,small_disks}
)

# tests_of KIND FILE...: prints the names of those files that the command line asks for.
tests_of() {
	local kind=$1 file name word
	for file in "${@:2}"; do
		name=${file##*/}
		name=${name%.*}
		for word in "${wanted[@]:-$kind}"; do
			if [[ $word == "$kind" || $word == "$name" || $word == "$kind/$name" || $word -ef $file ]]; then
				echo "$name"
				break
			fi
		done
	done
}

# Sets the arrays unit, sql, isolation, client and tap to the tests that the arguments name, or to all.
choose_tests() {
	local wanted=("$@")
	mapfile -t unit < <(tests_of unit test/unit/*/*.c)
	mapfile -t sql < <(tests_of sql test/sql/*.sql)
	mapfile -t isolation < <(tests_of isolation test/specs/*.spec)
	mapfile -t client < <(tests_of client test/clients/*.py)
	mapfile -t tap < <(tests_of tap test/t/*.pl)
}

# They run as the server's user, from a copy that it can read, and so share its compiled kernels.
run_unit_tests() {
	local name
	[[ ! -e $build/flash_service ]] || cp "$build/flash_service" "$scratch"
	for name in "$@"; do
		cp "$build"/test/unit/*/"$name" "$scratch/unit_$name"
		check "unit/$name" in_scratch "./unit_$name"
	done
}

# run_pg_regress KIND VARIABLE DIFFS NAME...: "make installcheck" for one kind of test.
run_pg_regress() {
	local kind=$1 variable=$2 diffs=$build/$3 names=("${@:4}") log=$build/$1.log name time reason
	local failed=
	rm -f "$diffs"
	run_make installcheck bindir="$bindir" REGRESS= ISOLATION= PROVE_TESTS= \
		"$variable=${names[*]}" >"$log" 2>&1 || true

	for name in "${names[@]}"; do
		# pg_regress words a success in one way up to PostgreSQL 15, and in another since.
		time=$(sed -nE "s/^(test $name +\.\.\. ok|ok [0-9]+ +- $name) +([0-9]+ ms)$/\2/p" "$log")
		reason=$(sed -n "s/^skipped $name: //p" "$log")
		if [[ $reason ]]; then
			record skipped "$kind/$name" "$reason"
		elif [[ $time ]]; then
			record ok "$kind/$name" "$time"
		else
			record FAILED "$kind/$name"
			failed=yes
		fi
	done
	if [[ $failed ]]; then
		if [[ -s $diffs ]]; then head -n 300 "$diffs"; else cat "$log"; fi
		say "see ${diffs%/*}/results and $build/server.log"
	fi
}

# Clients need conflicting versions of libraries, so uv gives each test the packages that it lists.
run_client_test() {
	FLASH_SERVER_LOG=$scratch/server.log PYTHONPATH=test/support \
		"$venv/bin/uv" run --quiet --cache-dir build/uv-cache --python "$venv/bin/python" \
		--script "test/clients/$1.py"
}

# A client test is a Python program that connects to the cluster, which must have pgvector.
run_client_tests() {
	local name venv
	for name in "$@"; do
		if [[ -e $("$PG_CONFIG" --sharedir)/extension/vector.control ]]; then
			need_python client test/clients/requirements.txt
			check "client/$name" run_client_test "$name"
		else
			record skipped "client/$name" "pgvector is not installed"
		fi
	done
}

# A TAP test starts its own clusters, so it runs as the server's user, from a copy that it can read.
prove_tap_test() {
	local name=$1 pgxs modules status=0
	pgxs=$(dirname "$("$PG_CONFIG" --pgxs)")/..

	# conda-forge's servers have no Perl modules, but those of Debian's can drive them.
	modules=$(find "$pgxs/test" /usr/lib/postgresql/*/lib/pgxs/src/test -maxdepth 1 -name perl -print -quit 2>/dev/null)
	if [[ ! $modules ]]; then
		echo "skipped: PostgreSQL's Perl test modules are not installed"
		return "$EXIT_SKIPPED"
	fi
	[[ $name != release ]] || stage_release || return
	in_scratch TESTDIR="$scratch" TESTDATADIR="$scratch/tmp_check" \
		TESTLOGDIR="$scratch/tmp_check/log" PG_REGRESS="$pgxs/test/regress/pg_regress" \
		prove --directives -I "$modules" "test/t/$name.pl" || status=1
	cp -r "$scratch/tmp_check/log" "$build"
	return "$status"
}

# The parts that a test skips are reported on descriptor 3, because "check" keeps the standard output.
run_tap_test() {
	local output reason status=0
	output=$(prove_tap_test "$1" 2>&1 3>&-) || status=$?
	if [[ $status == "$EXIT_SKIPPED" || ($status == 0 && $output == *"Result: NOTESTS") ]]; then
		grep -m1 skipped: <<<"$output"
		return "$EXIT_SKIPPED"
	fi
	sed -n 's/^ok [0-9]* # skip //p' <<<"$output" | sort -u | while read -r reason; do
		record skipped "tap/$1, in part" "$reason"
	done >&3
	echo "$output"$'\n'"see $build/log"
	return "$status"
}

copy_tap_tests() {
	cp -r test "$scratch"
	chmod -R a+rX "$scratch/test"
	as_server mkdir -p "$scratch/tmp_check/log"
}

run_tap_tests() {
	local name
	copy_tap_tests
	for name in "$@"; do
		check "tap/$name" run_tap_test "$name" 3>&1
	done
}

# add_test_jobs [TEST...]: the jobs of one PostgreSQL, without the tests that are named.  The tests
# of the device service have deadlines, so they get the machine to themselves.
add_test_jobs() {
	local test in_one_cluster=()
	for test in "${sql[@]/#/sql/}" "${isolation[@]/#/isolation/}" "${client[@]/#/client/}" \
		"${tap[@]/#/tap/}"; do
		[[ " $* " != *" $test "* ]] || continue
		case $test in
			tap/device*) add_job lone_jobs run_group "$test" ;;
			tap/*) add_job short_jobs run_group "$test" ;;
			*) in_one_cluster+=("$test") ;;
		esac
	done
	add_job long_jobs run_group "${in_one_cluster[@]}"
}

# Builds for each version, and adds its jobs.  The code that does not depend on PostgreSQL is compiled
# and unit-tested once, with the first version.  pg_upgrade is tested from that to each of the others.
plan_tests() {
	local default=$PG_CONFIG first='' version configs=() left_out
	mkdir -p build
	for version in "${versions[@]:-}"; do
		PG_CONFIG=$default
		if [[ ! $version ]] || find_postgres "$version"; then
			configs+=("$PG_CONFIG")
		fi
	done

	for PG_CONFIG in "${configs[@]}"; do
		label='' left_out=()
		choose_build_directory
		say "building for $("$PG_CONFIG" --version)"
		if [[ $first ]]; then
			borrow_objects "$first" src/core src/device kernels
		else
			first=$build
			[[ ! ${unit[*]} ]] || run_make unit UNIT="${unit[*]}"
			add_job long_jobs run_group "${unit[@]/#/unit/}"
		fi
		stage
		((${#versions[@]} < 2)) || label=$(major_version)/
		if [[ $PG_CONFIG != "${configs[-1]}" ]]; then
			left_out=("${ONE_VERSION_TESTS[@]}")
			if [[ $build == "$first" ]]; then
				export FLASH_OLD_BINDIR=$bindir
				left_out+=(tap/upgrade)
			fi
		fi
		add_test_jobs "${left_out[@]}"
	done
	label=
}

run_tests() {
	local unit sql isolation client tap word
	for word in "$@"; do
		choose_tests "$word"
		[[ ${unit[*]}${sql[*]}${isolation[*]}${client[*]}${tap[*]} ]] || die "no test is named \"$word\""
	done
	choose_tests "$@"

	need pocl-opencl-icd oclgrind libipc-run-perl fortunes dataset-fashion-mnist qemu-user python3-venv
	[[ ! $lint ]] || plan_lint
	[[ ! $install ]] || plan_install dist
	plan_tests

	# A thread that spins while it waits would take the processor from another job.
	OMP_WAIT_POLICY=passive run_jobs
}

# A job: the tests that are named.
run_group() {
	choose_tests "$@"
	make_scratch
	prepare_preload

	[[ ! ${unit[*]} ]] || run_unit_tests "${unit[@]}"

	# The snapshot of an automatic ANALYZE would keep a test's VACUUM from removing rows.
	# A worker would change an image at no repeatable point, so only the TAP tests have workers.
	[[ ! ${sql[*]}${isolation[*]}${client[*]} ]] ||
		start_cluster fsync=off autovacuum=off flash.max_workers=0
	[[ ! ${sql[*]} ]] || run_pg_regress sql REGRESS regression.diffs "${sql[@]}"
	[[ ! ${isolation[*]} ]] ||
		run_pg_regress isolation ISOLATION output_iso/regression.diffs "${isolation[@]}"
	[[ ! ${client[*]} ]] || run_client_tests "${client[@]}"
	[[ ! ${tap[*]} ]] || run_tap_tests "${tap[@]}"
}
