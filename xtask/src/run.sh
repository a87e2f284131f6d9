#!/bin/sh
# Unpacks the programs beside this script, if they changed, and runs one of them.
#
#   run NAME [ARGUMENT...]    such as: FALX_DEVICE=cuda dist/run conformance --quiet
#   run                       lists the names
set -eu
here=$(cd "$(dirname "$0")" && pwd)
bin=$here/../target/unpacked

unpack() {
    if command -v xz >/dev/null; then
        xz --decompress
    else
        python3 -c 'import lzma, shutil, sys; shutil.copyfileobj(lzma.open(sys.stdin.buffer), sys.stdout.buffer)'
    fi
}

stamp=$(cat "$here"/*.xz | cksum)
if [ "$(cat "$bin/.stamp" 2>/dev/null)" != "$stamp" ]; then
    rm -rf "$bin"
    mkdir -p "$bin"
    unpack <"$here/programs.tar.xz" | tar --extract --directory "$bin"
    # Falx looks for LLVM beside the executable.
    for packed in "$here"/libLLVM.so.*.xz; do
        library=$(basename "$packed" .xz)
        unpack <"$packed" >"$bin/$library"
    done
    echo "$stamp" >"$bin/.stamp"
fi

if [ $# -gt 0 ] && [ -x "$bin/$1" ]; then
    name=$1
    shift
    # The emulated GPUs are not packed.
    case $name in conformance | properties) set -- --skip emulated "$@" ;; esac
    exec "$bin/$name" "$@"
fi
echo "usage: $0 NAME [ARGUMENT...], where NAME is one of:" >&2
find "$bin" -type f -perm -u+x -printf '  %f\n' | sort >&2
exit 2
