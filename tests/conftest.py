import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.hosted import traced  # noqa: F401 (a fixture)
from support.programs import BUILD, TESTDATA, Program

# A sanitizer's report must not pass for one of auxflow's own exit codes.
for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
    os.environ[variable] = "exitcode=99:" + os.environ.get(variable, "")
# No test may read the user's own build-id cache, or ask the network.
os.environ["PERF_BUILDID_DIR"] = "/nonexistent"
os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(scope="session")
def auxflow():
    return Program("auxflow")


@pytest.fixture(scope="session")
def synth():
    return Program("auxflow-synth")


@pytest.fixture(scope="session")
def corpus():
    """The folder of outside captures that AUXFLOW_CORPUS names."""
    folder = os.environ.get("AUXFLOW_CORPUS")
    if not folder:
        pytest.skip("AUXFLOW_CORPUS is not set")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def generated(corpus):
    """The corpus's generated captures, unpacked once into the build folder."""
    archive = corpus / "generated" / "captures.tar.zst"
    status = archive.stat()
    cache = BUILD / "corpus"
    folder = cache / f"{status.st_size}-{status.st_mtime_ns}"
    if not folder.exists():
        shutil.rmtree(cache, ignore_errors=True)
        partial = cache / "partial"
        partial.mkdir(parents=True)
        subprocess.run(["tar", "--zstd", "-xf", archive, "-C", partial], check=True)
        partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def lossy(synth, tmp_path_factory):
    """A PT capture with truncated fragments."""
    path = tmp_path_factory.mktemp("lossy") / "lossy.data"
    synth("encode", "--trace", "pt", "--fragment", 2048, "--fault", "truncated:3", "-o", path,
          TESTDATA / "runs/x86_64/sorter.run")
    return path
