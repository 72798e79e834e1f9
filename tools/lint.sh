# ./dev lint: layout and static checks for C, Python and shell.  Each tool counts as one check.

# find_sources PATTERN...: the project's files with such names.
find_sources() {
	local pattern
	for pattern in "$@"; do
		find . \( -path ./build -o -path './.*' ! -path './.ci*' \) -prune -o -type f -name "$pattern" -print
	done | sort
}

# In a directory of its own, which holds no object that was compiled with a warning.
build_without_warnings() {
	mkdir -p "$build/strict"
	build=$build/strict run_make all unit COPT="${COPT:-} -Werror" && borrow_objects "$build/strict" src kernels test
}

# PostgreSQL's headers are system headers here, so that their own style is not reported.  The
# analyzer gives up on a function after max-nodes steps; the default here is clang's own.
run_clang_tidy() {
	find_sources '*.c' | xargs -P "$(nproc)" -I{} tools/when-idle clang-tidy --quiet {} -- \
		-std=gnu11 -Wall -fno-caret-diagnostics -fopenmp -D_GNU_SOURCE -Isrc -Itest -I"$build/strict" \
		-isystem "$("$PG_CONFIG" --includedir-server)" \
		-Xclang -analyzer-config -Xclang max-nodes="${FLASH_ANALYZER_NODES:-225000}"
}

# Sets venv.  Debian has no ruff, and mypy must see the libraries that the benchmark imports.
install_python_tools() {
	need_python lint tools/requirements.txt bench/requirements*.txt
}

lint_python() {
	local venv typed
	install_python_tools
	mapfile -t typed < <(find_sources '*.py' | grep -Ev '/(tests?/|test_)')
	check lint/ruff-format "$venv/bin/ruff" format --no-cache --diff
	check lint/ruff "$venv/bin/ruff" check --no-cache
	check lint/mypy "$venv/bin/mypy" --strict --cache-dir build/mypy "${typed[@]}"
}

# The benchmark's own tests need its libraries, which only this environment has.
run_bench_tests() {
	local venv
	install_python_tools
	check bench/tests "$venv/bin/python" -B -m unittest discover -s bench/tests -t .
}

lint_layout_and_scripts() {
	local c_files scripts
	mapfile -t c_files < <(find_sources '*.[ch]' '*.cl')
	mapfile -t scripts < <(find_sources '*.sh' | grep -v '^./tools/')
	check lint/layers python3 -B tools/check_layout.py
	check tools/tests python3 -B -m unittest discover -s tools/tests -t tools/tests
	check lint/clang-format clang-format --dry-run --Werror "${c_files[@]}"
	check lint/shellcheck shellcheck --external-sources --check-sourced dev .ci/run tools/make-deb \
		tools/runnable-tests tools/when-idle "${scripts[@]}"
}

# A job: the checks that are named.
lint_group() {
	case $1 in
		python)
			lint_python
			run_bench_tests
			;;
		layout) lint_layout_and_scripts ;;
		tidy) check lint/clang-tidy run_clang_tidy ;;
	esac
}

# Checks the build, and adds jobs for the rest.
plan_lint() {
	need clang-format clang-tidy libomp-dev shellcheck python3-venv
	choose_build_directory
	check lint/warnings build_without_warnings
	add_job lint_jobs lint_group python
	add_job lint_jobs lint_group layout
	add_job idle_jobs lint_group tidy
}
