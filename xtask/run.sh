#!/usr/bin/env bash
# Tests and measures Sikl on a machine with a GPU.
#
#   run                 all five steps below
#   run test            the tests and the examples
#   run python [ARG..]  the Python tests, which need pytest, PyTorch, CuPy and JAX
#   run memcheck        the tests under compute-sanitizer
#   run bench [CASE..]  the benchmarks beside CUDA C++, which nvcc builds first
#   run triton          the Python example beside Triton
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export SIKL_REQUIRE_GPU=1
failed=0

# The bundle itself may be read-only, and some examples write pictures.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export SIKL_EXAMPLES=$scratch/examples

# cuBLAS and NCCL are loaded at run time, and may be only in a toolkit or among Python's packages.
find_libraries() {
    local folder
    for folder in "${CUDA_HOME:-/usr/local/cuda}/lib64" $(python3 -c \
        'import nvidia; print(*(root + "/nccl/lib" for root in nvidia.__path__))' 2>/dev/null); do
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
    done
}

unpack() {
    [ -d "$scratch/tests" ] && return
    tar --extract --file "$here/programs.tar.xz" --directory "$scratch" || exit
    find_libraries
}

# Runs a command in the scratch folder, under a heading.
check() {
    echo "== $1"
    (cd "$scratch" && "${@:2}") || failed=1
}

step_test() {
    local program launcher
    unpack
    for program in "$scratch"/tests/*; do
        check "${program#"$scratch"/}" "$program" --quiet
    done
    check "tests/tiles for sm_80" env SIKL_NEWEST_ARCH=sm_80 "$scratch/tests/tiles" --quiet
    for program in "$scratch"/examples/*; do
        launcher=()
        if [[ ${program##*/} =~ ^(heat|flow)$ ]]; then
            launcher=(mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2)
        fi
        check "${program#"$scratch"/}" env SIKL_DEVICE=cuda "${launcher[@]}" "$program"
    done
}

install_wheel() {
    unpack
    export PYTHONPATH=$scratch/python/modules
    [ -d "$PYTHONPATH/sikl_kernels" ] && return
    python3 -m pip install --quiet --no-index --target "$PYTHONPATH" "$scratch"/python/wheel/*.whl || exit
}

step_python() {
    install_wheel
    check python python3 -m pytest --quiet python/tests "$@"
}

step_triton() {
    install_wheel
    check triton python3 python/python/beside_triton.py
}

step_memcheck() {
    local program
    unpack
    for program in "$scratch"/tests/*; do
        # Some tests provoke driver errors on purpose, and check them themselves. NCCL, the solvers' many
        # processes and the longest tuning are too slow under the sanitizer, and without them one program never starts CUDA.
        check "${program#"$scratch"/}" env SIKL_DEVICE=cuda \
            compute-sanitizer --tool memcheck --require-cuda-init no \
            --report-api-errors no --error-exitcode 1 "$program" --quiet \
            --skip nccl:: --skip ranks_agree --skip submitted_far_ahead
    done
}

step_bench() {
    local baseline=${SIKL_BASELINE:-$here/baseline}
    if [ ! -x "$baseline" ]; then
        nvcc -O3 -std=c++17 -arch=native --threads 0 "$here"/cuda/*.cu -lcublas -o "$baseline" || { failed=1; return; }
    fi
    tar --extract --file "$here/bench.tar.xz" --directory "$scratch" || exit
    SIKL_DEVICE=cuda "$scratch/sikl-bench" --against "$baseline" "$@" || failed=1
}

case ${1:-all} in
    all) step_test; step_python; step_memcheck; step_bench; step_triton ;;
    test | python | memcheck | bench | triton) step=$1; shift; "step_$step" "$@" ;;
    *) sed -n '2,9s/^# \?//p' "$0" >&2; exit 2 ;;
esac
exit $failed
