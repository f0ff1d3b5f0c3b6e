"""Installed outside the checkout, by conda, pip or uv, Squall gives the checkout's results.

These are in one file because they share one build of the packages.
"""

import json
import re
import shutil
import sys
import zipfile

import numpy as np
import pytest
from cluster import NODES, losses_in
from installed import FLAGS, JOB, Installation, run_line
from ogb_sets import OgbSet, make_certificate, serve
from program import ROOT, SQUALL, assert_rejected

UV = ROOT / ".env" / "bin" / "uv"
SYSTEM_PYTHON = "/usr/bin/python3"
OLDEST, NEWEST = "2.10", "2.16"
SSH = ["--hosts", ",".join(NODES[:2]), "--ssh-port=2222"]
TORCH_RELEASE = "import torch; print('.'.join(torch.__version__.split('.')[:2]))"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run_line(ROOT / "dev", "package", folder)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (file,) = dist.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A folder in which the checkout's own program has run the job."""
    folder = tmp_path_factory.mktemp("reference")
    run_line("bash", "-ec", JOB, cwd=folder, env={"PATH": f"{SQUALL.parent}:/usr/bin"})
    return folder


@pytest.fixture(scope="module")
def losses(reference):
    found = losses_in(reference / "shell.jsonl")
    assert len(found) > 3
    return found


@pytest.fixture(scope="module")
def oldest(wheel, tmp_path_factory):
    """The wheel, installed by pip where there already are an older PyTorch and another Arrow."""
    folder = tmp_path_factory.mktemp("oldest")
    venv = Installation.venv(SYSTEM_PYTHON, folder / "a venv")
    venv.install(UV, "pip", "install", f"torch=={OLDEST}.*", "pyarrow==18.*", "pandas")
    venv.install("pip", "install", wheel)
    yield venv
    shutil.rmtree(folder)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_conda_package(dist, losses, tmp_path):
    prefix = tmp_path / "env"
    channels = ["--override-channels", "-c", dist, "-c", "conda-forge"]
    run_line("micromamba", "create", "--yes", "--prefix", prefix, *channels, "squall", "pandas")
    assert f"{ROOT}/" not in run_line("ldd", prefix / "bin" / "squall")
    Installation(prefix).check(tmp_path, losses)
    shutil.rmtree(prefix)


def test_the_wheel_keeps_the_users_pytorch(oldest, losses, tmp_path):
    assert oldest.python(TORCH_RELEASE) == OLDEST
    assert oldest.python("import pyarrow; print(pyarrow.__version__)").startswith("18.")
    oldest.check(tmp_path, losses)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_a_git_url_replaces_a_pytorch_that_does_not_fit(wheel, losses, tmp_path):
    """It builds the last commit with a toolchain of its own, and ccache has the wheel's objects."""
    venv = Installation.venv(sys.executable, tmp_path / "venv")
    venv.install(UV, "pip", "install", "--no-deps", "torch==2.13.*")
    venv.install(UV, "pip", "install", f"git+file://{ROOT}", "pandas")
    assert venv.python(TORCH_RELEASE) == NEWEST
    venv.check(tmp_path, losses)
    shutil.rmtree(tmp_path)


def test_the_wheel_needs_only_manylinux_and_pytorch(wheel, tmp_path):
    assert wheel.name.endswith("-cp310-abi3-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 100e6
    # Without a search path, this machine's own libgomp is not taken for PyTorch's.
    show = ["auditwheel", "show", "--json", f"--ldpaths={tmp_path}", wheel]
    said = json.loads(run_line(UV, "tool", "run", "--no-cache", *show))
    assert said["sym_tag"] == "manylinux_2_28_x86_64"
    theirs = {"libtorch_cpu.so", "libc10.so", "libgomp.so.1", "libnccl.so.2"}
    assert said["external_libs"].keys() == theirs | {"libsquall.so"}
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert [name for name in names if bytes(ROOT) in archive.read(name)] == []
    assert any(name.endswith("/licenses/bundled/openssl/LICENSE.txt") for name in names)


def test_the_wheel_runs_on_the_oldest_system_that_it_claims(oldest, reference, losses, tmp_path):
    """The compiler's sysroot has glibc 2.28, and the wheel was linked to libstdc++ 7."""
    sysroot = ROOT / ".env" / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
    (tmp_path / "libstdc++.so.6").symlink_to(ROOT / ".env-wheel" / "lib" / "libstdc++.so.6")
    for name in ("libgcc_s.so.1", "libz.so.1"):
        (tmp_path / name).symlink_to(ROOT / ".env" / "lib" / name)
    program = oldest.packages / "squall" / "bin" / "old"
    shutil.copy(program.with_name("squall"), program)
    loader = ["--set-interpreter", sysroot / "ld-2.28.so", "--force-rpath"]
    run_line(ROOT / ".env/bin/patchelf", *loader, "--set-rpath", f"{sysroot}:{tmp_path}", program)
    flags = [*FLAGS.split(), "--metrics-file", tmp_path / "metrics.jsonl"]
    tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": tmp_path / "loaded"}
    oldest.run(program, "train", *flags, cwd=reference, env=tracing)
    np.testing.assert_allclose(losses_in(tmp_path / "metrics.jsonl"), losses, rtol=1e-4)
    # The shell that starts the ranks is this system's.
    logs = [log for file in tmp_path.glob("loaded.*") for log in file.read_text().split("=libc.so")]
    loaded = "".join(log for log in logs if "libsquall_program" in log)
    assert f"calling init: {tmp_path}/libstdc++.so.6" in loaded
    assert not re.search(r"calling init: (/usr)?/lib", loaded)


def other_torch(venv, folder, version, libraries=None):
    """Variables under which the real PyTorch has another version, or other libraries."""
    real, torch = venv.packages / "torch", folder / "torch"
    torch.mkdir()
    for file in real.iterdir():
        if file.name not in ("version.py", "__pycache__"):
            (torch / file.name).symlink_to(libraries if libraries and file.name == "lib" else file)
    text = (real / "version.py").read_text()
    (torch / "version.py").write_text(
        re.sub("__version__ = .*", f"__version__ = '{version}'", text)
    )
    return {"PYTHONPATH": folder}


@pytest.mark.parametrize(
    ("version", "cause", "advice"),
    [
        ("2.13.0+cu130", "is 2.13.0+cu130,", OLDEST),
        ("2.10.0a0+git1234", "is 2.10.0a0+git1234,", OLDEST),
        # The build for this release then meets a libtorch that lacks its symbols.
        (f"{NEWEST}.0", "not built like the official one", NEWEST),
    ],
    ids=["release", "snapshot", "symbols"],
)
def test_a_pytorch_that_does_not_fit_is_one_sentence(version, cause, advice, oldest, tmp_path):
    env = other_torch(oldest, tmp_path, version)
    result = oldest.attempt("squall", "--version", env=env)
    assert_rejected(result, f"needs PyTorch {OLDEST} or {NEWEST}", cause, f'"torch=={advice}.*"')
    assert result.stderr.count("\n") == 1
    imported = oldest.attempt("python", "-c", "import squall", env=env).stderr
    assert imported.endswith(result.stderr.replace("error: ", "ImportError: "))
    assert "symbol" not in (result.stderr + imported).replace(str(tmp_path), "")


def test_cuda_is_loaded_only_where_there_is_a_driver(oldest, reference, tmp_path):
    """The toolkit's stub stands for the driver. It has no GPUs, which the backend then finds."""

    def train(env):
        flags = [*FLAGS.split()[:4], "--device=cuda"]
        result = oldest.attempt(
            "squall", "train", *flags, cwd=reference, env=env | {"LD_DEBUG": "libs"}
        )
        return result.stderr, set(re.findall(r"calling init: .*/(lib\w+_cuda)\.so", result.stderr))

    said, loaded = train({"CUDA_VISIBLE_DEVICES": ""})
    assert re.search(
        "error: device is cuda, but (there is no NVIDIA driver|no GPU is visible)", said
    )
    assert loaded == set()

    stub = ROOT / ".env-wheel" / "targets" / "x86_64-linux" / "lib" / "stubs" / "libcuda.so"
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    said, loaded = train({"LD_LIBRARY_PATH": tmp_path})
    assert "error: device is cuda, but there is no NVIDIA driver" in said
    assert loaded >= {"libtorch_cuda", "libsquall_cuda"}

    # conda-forge's libtorch for CPUs.
    cpu_only = other_torch(oldest, tmp_path, f"{OLDEST}.0", ROOT / ".env" / "lib")
    said, _ = train(cpu_only | {"LD_LIBRARY_PATH": tmp_path})
    assert "error: device is cuda, but the installed PyTorch is built without CUDA" in said


def test_downloads_and_buckets_trust_the_wheels_own_certificates(oldest, tmp_path):
    certificate = make_certificate(tmp_path / "certificate.pem")
    trusted = oldest.packages / "squall" / "share" / "cacert.pem"
    assert trusted.read_text().count("BEGIN CERTIFICATE") > 100
    with serve(OgbSet("ogbn-arxiv").save(tmp_path / "set"), certificate) as server:
        line = ["squall", "dataset", "ogbn-arxiv", "--url", server.url, "--output-dir", "tables"]
        assert_rejected(oldest.attempt(*line, cwd=tmp_path), "SSL_CERT_FILE")
        trusted.write_text(trusted.read_text() + certificate.read_text())
        oldest.run(*line, cwd=tmp_path)

        server.starts.clear()
        store = {"STORAGE_EMULATOR_HOST": server.url.removesuffix("/set.zip")}
        asked = oldest.attempt("squall", "info", "--part-config=gs://bucket/g.json", env=store)
        assert asked.returncode == 2
        assert server.starts


def test_a_pytorch_that_uv_has_linked_to_its_cache_is_loaded(oldest, tmp_path):
    run_line("cp", "-al", oldest.packages / "torch", tmp_path)
    links = tmp_path / "links"
    links.mkdir()
    run_line("cp", "-as", tmp_path / "torch", oldest.packages / "nvidia", links)
    program = oldest.packages / "squall" / "bin" / "squall"
    oldest.run(program, "--version", env={"SQUALL_TORCH": links / "torch"})
    assert oldest.run("squall", "--version", env={"PYTHONPATH": links}).startswith("squall ")


def test_a_pytorch_apart_from_nvidias_libraries_is_loaded(oldest, tmp_path):
    run_line("cp", "-al", oldest.packages / "torch", tmp_path)
    assert oldest.run("squall", "--version", env={"PYTHONPATH": tmp_path}).startswith("squall ")


def test_the_extra_for_pyg_brings_a_pair_that_works(wheel, oldest, tmp_path):
    (tmp_path / "wanted").write_text(f"squall[pyg] @ {wheel.as_uri()}")
    chosen = run_line(UV, "pip", "compile", "--no-cache", tmp_path / "wanted")
    assert f"\ntorch=={OLDEST}." in chosen
    oldest.install("pip", "install", f"{wheel}[pyg]")
    code = """import squall, torch_geometric.datasets as sets
print(squall.Graph(squall.construct(sets.FakeHeteroDataset()[0], 'fake')).node_types)"""
    assert oldest.python(code, cwd=tmp_path).count("'v") == 3


@pytest.fixture(scope="module")
def apart(wheel, oldest, tmp_path_factory):
    """Variables for a Squall whose PyTorch is in another folder, as under a module system."""
    folder = tmp_path_factory.mktemp("apart")
    venv = Installation.venv(SYSTEM_PYTHON, folder / "venv")
    venv.install("pip", "install", "--no-deps", wheel)
    assert_rejected(venv.attempt("squall", "--version"), "there is none", "pip install")
    (folder / "torch").symlink_to(oldest.packages / "torch")
    return [f"PATH={venv.env['PATH']}", f"PYTHONPATH={folder}"]


@pytest.mark.parametrize("container", [[], ["--container=podman:box"]], ids=["host", "container"])
@pytest.mark.parametrize(
    ("starter", "flags"), [([], SSH), (["salloc", "-N2"], [])], ids=["ssh", "slurm"]
)
def test_other_hosts_find_the_wheel_and_its_pytorch(
    starter, flags, container, bed, apart, reference, losses, tmp_path
):
    job = [*FLAGS.split()[:4], *flags, *container, "--metrics-file", tmp_path / "metrics.jsonl"]
    result = bed.run(["env", *apart, *starter, "squall", "train", *job], cwd=reference)
    assert "Hosts: 2," in result.stderr
    np.testing.assert_allclose(losses_in(tmp_path / "metrics.jsonl"), losses, rtol=1e-4)


def test_ssh_keeps_a_virtual_environment_active(bed, oldest):
    code = "import squall, sys; print(squall.init().world_size, sys.prefix)"
    line = ["squall", "launch", *SSH, "--", "python", "-c", code]
    activate = ["bash", "-c", '. "$0" && exec "$@"', oldest.prefix / "bin" / "activate"]
    assert bed.run([*activate, *line]).stdout.count(f"2 {oldest.prefix}\n") == 2
