#!/usr/bin/env bash
# Compares each batch of generated kernels with the CPU, and adds up what ran of each variant.
#
#   run             on this machine's GPU
#   run --stand-in  on the interpreter beside this script
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export SIKL_REQUIRE_GPU=1 CUDA_CACHE_DISABLE=1
case ${1:-} in
    "") ;;
    --stand-in) export LD_LIBRARY_PATH=$here/stand-in${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} ;;
    *) sed -n '2,5s/^# \?//p' "$0" >&2; exit 2 ;;
esac

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch" || exit
run_batch() {
    batch=$(basename "$1" .tar.xz)
    { tar --extract --file "$1" && "./$batch" --quiet; } > "$batch.log" 2>&1 || echo "$batch" >> failed
    rm -f "$batch"
    echo "== $batch"$'\n'"$(< "$batch.log")"
}
export -f run_batch
# A batch keeps one core busy at most.
printf '%s\0' "$here"/*.tar.xz | xargs --null --max-args=1 --max-procs="$(nproc)" bash -c 'run_batch "$0"'

echo "== in all"
awk '/^(dev|release) [a-z]+: / { key = $1 " " $2; kernels[key] += $3; launches[key] += $5; panics[key] += $7 }
    END { for (key in kernels) print key, kernels[key] " kernels,", launches[key] " launches,", panics[key] " panics" }' \
    ./*.log | sort
[ ! -e failed ] || { echo "failed: $(xargs < failed)"; exit 1; }
