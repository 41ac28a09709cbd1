"""Calls that PyTorch or CuPy captures in a CUDA graph."""

import probes
import pytest
from support import check_python


def test_temporaries_and_results_start_each_replay_anew(gpu_torch):
    torch = gpu_torch
    x, y = torch.ones(4, device="cuda"), torch.zeros(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probes.add_total(x, y[::2])
        probes.add_kept_table(y)
        result = torch.from_dlpack(probes.one_more(probes.one_more(x))) * 2
        probes.step(y, 3)
    assert y.tolist() == [0] * 8
    for value in [1, 5]:
        x.fill_(value)
        y.zero_()
        # Anything that the graph had let go of would be used again here.
        probes.synchronize()
        probes.add_total(torch.from_dlpack(probes.one_more(x)), torch.zeros_like(y))
        graph.replay()
        assert y.tolist() == [4 * value + 4, 5] * 4
        assert result.tolist() == [2 * value + 4] * 4


@pytest.mark.usefixtures("gpu_torch")
@pytest.mark.parametrize("warm_ups", [0, 3])
def test_a_capture_survives_first_calls_and_compiling(warm_ups):
    check_python(f"""
        import probes, torch
        x, y = torch.ones(1 << 24, device="cuda"), torch.zeros(1 << 24, device="cuda")
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range({warm_ups}):
                probes.axpy(0, x, y)
        with torch.cuda.graph(graph, stream=stream):
            for _ in range(200):
                probes.axpy(1, x, y)
            probes.one_more(x)
        graph.replay()
        assert y.unique().tolist() == [200]
    """)


def test_a_call_with_no_array_runs_beside_the_capture(gpu_torch):
    torch = gpu_torch
    y, graph = torch.zeros(3, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counts = probes.counting(3)
        probes.axpy(1, counts, y)
    graph.replay()
    graph.replay()
    assert y.tolist() == [0, 2, 4]


def test_a_panic_in_a_replay_is_raised(gpu_torch):
    torch = gpu_torch
    x, y = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
    at, graph = torch.zeros(2, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        probes.gather(x, at, y)
    for index in [9, 8]:
        at.fill_(index)
        graph.replay()
        with pytest.raises(probes.KernelError, match=f"index is {index}"):
            probes.synchronize()
    graph.replay()
    del graph
    with pytest.raises(probes.KernelError, match="index is 8"):
        probes.synchronize()


def test_a_read_on_the_host_is_refused_and_the_capture_goes_on(gpu_torch):
    torch = gpu_torch
    x, y = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="cannot read a buffer on the host"):
            probes.listed(x)
        probes.axpy(2, x, y)
    graph.replay()
    assert y.tolist() == [2, 2]


def test_a_graphs_memory_goes_with_it(gpu_torch):
    torch = gpu_torch
    u = torch.zeros(1 << 26, device="cuda")
    probes.synchronize()
    free, _ = torch.cuda.mem_get_info()
    for _ in range(30):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            probes.step(u, 2)
        graph.replay()
        del graph
        probes.synchronize()
    assert u[-1] == 60
    assert free - torch.cuda.mem_get_info()[0] < 10 * u.nbytes


def test_cupy_captures_too(cupy):
    x, y = cupy.ones(4, "f4"), cupy.zeros(4, "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        probes.add_total(x, y)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert y.tolist() == [8] * 4


def test_a_call_that_is_only_partly_in_a_capture_is_refused(gpu_torch, cupy):
    x, y = cupy.ones(2, "f4"), gpu_torch.zeros(2, device="cuda")
    graph = gpu_torch.cuda.CUDAGraph()
    with gpu_torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="captures"):
            probes.axpy(1, x, y)
        y += 1
    graph.replay()
    assert y.tolist() == [1, 1]
