#!/bin/bash
# usage: scripts/staged.sh COMMAND [ARGUMENT...]
#
# Build the extension and its program, install them into a temporary copy of PostgreSQL, and run a
# command from the top of the checkout, with build/venv on its PATH and with these set:
#
#   FOLD_BINDIR     the copy's programs
#   FOLD_BUILDDIR   where the extension was built, which is kept for the next run
#
# The copy is outside the checkout, which the server's user may be unable to read.
# PG_CONFIG or PG_MAJOR chooses the PostgreSQL. WERROR=1 adds warnings and makes them fatal.
# WITH_EXTENSIONS=1 adds the other extensions that the tests and the benchmark use.
# NO_CLIENT=1 leaves out the program. SANITIZE=1 builds with ASan and UBSan.
# FOLD_ENVS names a directory in which conda-forge's servers are kept from one run to the next.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

# Variables given to an outer make, above all PG_CONFIG, must not override ours.
unset MAKEFLAGS MFLAGS MAKELEVEL DESTDIR VPATH

is_usable() {
	local version
	version=$("$1" --version 2>/dev/null) && [[ $version =~ ^PostgreSQL\ 1[5-8] ]] &&
		[[ -x $("$1" --bindir)/postgres && -f $("$1" --includedir-server)/postgres.h ]]
}

# PostgreSQL finds its files relative to its programs, so the copy keeps the layout.
copy_installation() {
	local option from
	for option in --pkglibdir --sharedir --includedir-server; do
		from=$("$1" "$option")
		mkdir -p "$stage$from"
		cp -R --preserve=timestamps "$from/." "$stage$from"
	done
	from=$("$1" --bindir)
	mkdir -p "$stage$from"
	cp "$from"/{postgres,initdb,psql,pgbench,createdb,dropdb,vacuumdb,pg_*} "$stage$from"
	pg_config=$stage$from/pg_config

	for option in --pkglibdir --sharedir; do
		[[ $("$pg_config" "$option" 2>/dev/null) == "$stage"/* ]] || die \
			"The PostgreSQL in $from does not work from a copy, and is left as it is." \
			"Set PG_CONFIG to another, or PG_MAJOR to take one from conda-forge."
	done
}

copy_debian_packages() {
	local unpacked=$PWD/build/postgresql libraries
	[[ -d $unpacked ]] || scripts/unpack-postgres.sh "$unpacked"
	cp -R --preserve=timestamps "$unpacked/." "$stage"
	pg_config=$(echo "$stage"/usr/lib/postgresql/*/bin/pg_config)
	libraries=$(dirname "$stage"/usr/lib/*/libpq.so.5)
	export LD_LIBRARY_PATH=$libraries:$stage/lib/${libraries##*/}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# Some tests register other extensions' aggregates, and are skipped where there are no such packages.
copy_debian_extensions() {
	[[ $pg_config =~ ^"$stage"/usr/lib/postgresql/([0-9]+)/bin/ ]] || return 0
	local major=${BASH_REMATCH[1]} extension packages=()
	local unpacked=$PWD/build/extensions-$major
	for extension; do
		unpacked+=-$extension
		packages+=("postgresql-$major-$extension")
	done
	[[ -d $unpacked ]] || scripts/unpack-postgres.sh "$unpacked" "${packages[@]}" || return 0
	cp -R --preserve=timestamps "$unpacked/." "$stage"
}

# conda-forge's PostgreSQL does not work from a copy, so the stage is an environment of its own.
# Its PGXS passes options, and includes headers, that only a compiler like its own is sure to have.
create_conda_environment() {
	local env=${FOLD_ENVS:-$stage}/pg$1 platform
	local create=(micromamba create --yes --override-channels --channel conda-forge)
	command -v micromamba >/dev/null || die "PG_MAJOR needs micromamba."
	platform=linux-$(uname -m | sed s/x86_64/64/)
	if [[ ! -e $env/complete ]]; then
		say "Installing PostgreSQL $1 from conda-forge"
		quietly "${create[@]}" --prefix "$env" "postgresql=$1" \
			"gcc_$platform=14" "sysroot_$platform=2.17"
		chmod -R a+rX "$env"
		touch "$env/complete"
	fi
	pg_config=$env/bin/pg_config
	PATH=$PATH:$env/bin
}

# The server is built without them, so ASan's library has to be loaded ahead of it. A backend frees
# nothing as it exits, and measures its stack by the addresses of variables.
use_sanitizers() {
	local compiler
	read -ra compiler < <("$pg_config" --cc)
	COPT+=" -O1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"
	FOLD_SERVER_PRELOAD=$("${compiler[@]}" -print-file-name=libasan.so)
	[[ -f $FOLD_SERVER_PRELOAD ]] || die "${compiler[*]} has no libasan.so."

	# If ASan starts only when a library's constructor calls newlocale, it leaves libc's lock taken.
	"${compiler[@]}" -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$stage/asan_first.so" \
		-x c - <<<'int unused;'
	FOLD_SERVER_PRELOAD+=" $stage/asan_first.so"
	export FOLD_SERVER_PRELOAD UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
	export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
}

# The sources are linked, not found through VPATH, which would also find the objects of a plain make.
build_and_install() {
	local version flags=${COPT:-} sources inputs client
	version=$("$pg_config" --version)
	[[ $version =~ [0-9]+ ]]
	export FOLD_BUILDDIR=$PWD/build/pg${BASH_REMATCH[0]}${WERROR:+-werror}${SANITIZE:+-sanitize}
	mapfile -t sources < <(find src -name '*.[ch]' -o -name '*.sql' -o -name '*.mk' | sort)

	# make would notice none of these changing.
	inputs="$version $flags $PWD ${sources[*]} $(cksum Makefile src/client/client.mk)"
	if [[ $inputs != "$(cat "$FOLD_BUILDDIR/inputs" 2>/dev/null)" ]]; then
		rm -rf "$FOLD_BUILDDIR"
		mkdir -p "$FOLD_BUILDDIR"
		echo "$inputs" >"$FOLD_BUILDDIR/inputs"
		for path in Makefile pg_fold.control sql expected test updates "${sources[@]}"; do
			mkdir -p "$(dirname "$FOLD_BUILDDIR/$path")"
			ln -s "$PWD/$path" "$FOLD_BUILDDIR/$path"
		done
	fi

	if [[ ${WERROR:-} ]]; then
		flags+=" -Wall -Wextra -Werror"
		# The server fixes the signatures of callbacks, and C zeroes the fields that are left out.
		flags+=" -Wno-unused-parameter -Wno-missing-field-initializers"
		flags+=" -isystem $("$pg_config" --includedir-server)"
	fi

	# The program's libraries are the machine's, which conda-forge's compiler does not see.
	client=(CLIENT_CPPFLAGS="-isystem $libpq_headers")
	if [[ ${PG_MAJOR:-} ]]; then
		client+=(CLIENT_CC=gcc CLIENT_CFLAGS="-g -O2 $flags" CLIENT_LDFLAGS=)
	elif [[ -f $libpq_library/libpq.so ]]; then
		client+=(LDFLAGS_EX="-L$libpq_library -Wl,-rpath,$libpq_library")
	fi
	[[ -z ${NO_CLIENT:-} ]] || client=(with_client=no)
	say "Building for $version"
	make --silent --keep-going --jobs "$(nproc)" --directory "$FOLD_BUILDDIR" \
		PG_CONFIG="$pg_config" COPT="$flags" "${client[@]}" install
}

need_toolchain
need_client_libraries
libpq_headers=$(libpq_include)
libpq_library=$(pg_config --libdir 2>/dev/null) || true
use_venv requirements.txt

# Root's server runs as another user, for whom root's own TMPDIR may be closed.
((EUID != 0)) || unset TMPDIR
stage=$(realpath "$(mktemp -d -t pg_fold-stage-XXXXXX)")
trap 'rm -rf "$stage"' EXIT

if [[ ${PG_MAJOR:-} ]]; then
	create_conda_environment "$PG_MAJOR"
elif is_usable "${PG_CONFIG:-pg_config}"; then
	copy_installation "${PG_CONFIG:-pg_config}"
elif [[ -z ${PG_CONFIG:-} ]] && command -v apt-get >/dev/null; then
	copy_debian_packages
else
	die "${PG_CONFIG:-pg_config} does not belong to a PostgreSQL 15 to 18 with its server and headers." \
		"Install those, or set PG_CONFIG."
fi
[[ -z ${WITH_EXTENSIONS:-} ]] || copy_debian_extensions hll partman tdigest wal2json
[[ -z ${SANITIZE:-} ]] || use_sanitizers
build_and_install
chmod -R a+rX "$stage"

FOLD_BINDIR=$("$pg_config" --bindir) "$@"
