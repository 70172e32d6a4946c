"""The same bytes however a run is divided, and after any way of stopping it."""

import os
import random
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from nmffront.corpus import fingerprints
from nmffront.corpus.enhance import enhance_data_dir
from nmffront.corpus.locks import Lock
from nmffront.separation.method import Method
from tests.corpora import NMFFRONT, RATE, Scaling, contents, encoded, enhance, make_data_dir, noise, spawn, write_tables

# As Kaldi's launchers do: replace JOB everywhere, and paste the words into a shell.
LAUNCHER = """#!/bin/bash
range=${1#JOB=}; log=$2; shift 2; command="$*"
for job in $(seq ${range%:*} ${range#*:}); do
  [ "$job" = "$LOSE_JOB" ] || bash -c "${command//JOB/$job} >${log//JOB/$job} 2>&1" &
done
wait
"""


@pytest.fixture(params=["directory", "archive"])
def output(request):
    """`output(folder)` is a DST in that folder; either kind writes wav.scp last."""

    def name(folder):
        folder.mkdir(exist_ok=True)
        return folder if request.param == "directory" else f"ark,scp:{folder}/wav.ark,{folder}/wav.scp"

    return name


@pytest.fixture
def talk(tmp_path):
    """Segments that alternate between piped recordings, one far busier than the rest; each decoding is logged."""
    wav, segments = {}, {}
    for index in range(12):
        (tmp_path / f"r{index}.wav").write_bytes(encoded(noise(RATE, index)))
        wav[f"r{index}"] = f"echo r{index} >>{tmp_path}/decoded; cat {tmp_path}/r{index}.wav |"
    for index in range(48):
        segments[f"u{index:02}"] = f"r{index % 12 if index % 2 else 0} {index / 100} {index / 100 + 0.2}"
    return write_tables(tmp_path / "talk", wav=wav, segments=segments)


def unbroken(data, output, tmp_path):
    assert enhance(data, output(tmp_path / "unbroken")).exit_code == 0
    return contents(tmp_path / "unbroken")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def held_up(tmp_path, output, *options):
    """A run that is stuck at its last utterance, with its source."""
    hold, reached = tmp_path / "hold", tmp_path / "reached"
    data = make_data_dir(tmp_path / "data", u5=f": >{reached}; while [ -e {hold} ]; do sleep 0.05; done; cat {{}} |")
    hold.mkdir()
    command = [*NMFFRONT, "enhance", "--method", "none", *options, data, output(tmp_path / "out")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_for(reached.exists)
            yield data, process
        finally:
            hold.rmdir()
            process.communicate(timeout=60)


@pytest.mark.parametrize("jobs", [2, 5])
def test_processes_change_nothing_and_decode_once(talk, output, tmp_path, jobs):
    assert enhance("--nj", jobs, talk, output(tmp_path / "out")).exit_code == 0
    decoded = (tmp_path / "decoded").read_text().split()
    assert len(decoded) == len(set(decoded)) == 7
    assert contents(tmp_path / "out") == unbroken(talk, output, tmp_path)


@pytest.mark.parametrize("shards", [1, 3, 9])
def test_shards_in_any_order_merge(talk, output, tmp_path, shards):
    for shard in random.Random(0).sample(range(1, shards + 1), shards):
        assert not (tmp_path / "out/wav.scp").exists()
        assert enhance("--job", f"{shard}/{shards}", talk, output(tmp_path / "out")).exit_code == 0
    assert len((tmp_path / "decoded").read_text().split()) == 7
    assert contents(tmp_path / "out") == unbroken(talk, output, tmp_path)
    assert enhance("--job", f"1/{shards}", talk, output(tmp_path / "out")).exit_code == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_a_streamed_archive_goes_through_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("nmffront.corpus.sources.STREAM_PART_BYTES", 20000)
    archive = enhance(make_data_dir(tmp_path / "data", 9), "ark:-").stdout_bytes
    assert enhance("--nj", 2, "ark:-", "ark:-", input=archive).stdout_bytes == archive


def test_shards_do_not_merge_stale_work(output, tmp_path):
    data, dst = make_data_dir(tmp_path / "data"), output(tmp_path / "out")
    enhance("--job", "1/2", data, dst)
    (data / "u0.wav").write_bytes(encoded(noise(77)))
    enhance("--job", "2/2", data, dst)
    assert not (tmp_path / "out/wav.scp").exists()
    assert "6 done (5 from an earlier run)" in enhance(data, dst).stderr
    assert contents(tmp_path / "out") == unbroken(data, output, tmp_path)


def test_a_launcher_with_awkward_paths_and_a_lost_job(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.sh").write_text(LAUNCHER)
    data, out = make_data_dir(tmp_path / "my JOB's data"), tmp_path / "JOB $(touch ran); out"
    arguments = ("--cmd", "bash run.sh", "--nj", 2, data, output(out))
    monkeypatch.setenv("LOSE_JOB", "2")
    assert "1 of 2 jobs did not finish, job 2" in enhance(*arguments).stderr
    assert not (out / "wav.scp").exists()
    monkeypatch.delenv("LOSE_JOB")
    assert "6 done (3 from an earlier run)" in enhance(*arguments).stderr
    assert sorted(os.listdir()) == sorted([data.name, out.name, "run.sh"])
    assert contents(out) == unbroken(data, output, tmp_path)


@pytest.mark.parametrize(
    ("jobs", "stop", "status"),
    [
        (1, lambda pid: os.kill(pid, signal.SIGKILL), -9),
        (2, lambda pid: os.kill(pid, signal.SIGKILL), -9),
        (2, lambda pid: os.killpg(pid, signal.SIGINT), 130),
        (1, lambda pid: os.kill(pid, signal.SIGTERM), 143),
    ],
    ids=["kill", "kill parent", "ctrl-c", "terminate"],
)
def test_a_stopped_run_resumes(output, tmp_path, jobs, stop, status):
    with held_up(tmp_path, output, "--nj", str(jobs)) as (data, process):
        stop(process.pid)
        assert process.wait() == status
        # Workers share the lock, so it is free only once they have all gone.
        lock = Lock(next((tmp_path / "out").glob(".*/members.lock")))
        wait_for(lock.take)
        lock.release()
        assert b"Traceback" not in process.stderr.read()
    assert not (tmp_path / "out/wav.scp").exists()
    assert "from an earlier run" in enhance(data, output(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == unbroken(data, output, tmp_path)
    assert not list((tmp_path / "out").rglob("*.partial"))


def test_a_dead_worker_is_named_and_the_run_resumes(output, tmp_path):
    data = make_data_dir(tmp_path / "data", u4=f"mkdir {tmp_path}/once 2>&- && kill -9 $PPID; cat {{}} |")
    assert b"a worker died (signal 9) on u4" in spawn("--nj", 2, data, output(tmp_path / "out")).stderr
    assert not (tmp_path / "out/wav.scp").exists()
    assert "from an earlier run" in enhance(data, output(tmp_path / "out")).stderr
    assert contents(tmp_path / "out") == unbroken(data, output, tmp_path)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_full_disk_stops_the_run_and_it_resumes(output, tmp_path, jobs):
    data, dst = make_data_dir(tmp_path / "data"), output(tmp_path / "out")
    limited = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    full = spawn(
        "--nj", jobs, data, dst, env=limited, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10000,) * 2)
    )
    assert full.returncode == 1
    assert b"make room" in full.stderr
    assert b"Traceback" not in full.stderr
    assert not (tmp_path / "out/wav.scp").exists()
    assert "from an earlier run" in enhance(data, dst).stderr
    assert contents(tmp_path / "out") == unbroken(data, output, tmp_path)


@pytest.mark.parametrize("first", [(), ("--job", "2/2")])
def test_a_second_run_is_turned_away(output, tmp_path, first):
    with held_up(tmp_path, output, *first) as (data, process):
        for rival in ((), ("--job", "2/2"), ("--job", "1/3"), ("--job", "1/2", "--threads", "2")):
            assert "another run" in enhance(*rival, data, output(tmp_path / "out")).stderr
        assert enhance("--job", "1/2", data, output(tmp_path / "out")).exit_code == (0 if first else 1)
    assert process.returncode == 0
    assert contents(tmp_path / "out") == unbroken(data, output, tmp_path)


def test_nothing_stale_is_reused(tmp_path):
    data, out = make_data_dir(tmp_path / "data", u1="cat {} |"), tmp_path / "out"
    enhance_data_dir(data, out, Scaling(0.5))
    assert enhance_data_dir(data, out, Scaling(0.25)).reused == 0
    assert enhance_data_dir(data, out, Method("none")).reused == 0
    assert enhance_data_dir(data, out, Method("none")).reused == 6
    before = (data / "u1.wav").stat()
    (data / "u1.wav").write_bytes(encoded(noise(4500, 99)))
    os.utime(data / "u1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    (data / "utt2spk").write_text((data / "utt2spk").read_text().replace("u5 s1", "u5 s2"))
    (out / "wav/u2.wav").unlink()
    os.truncate(out / "wav/u3.wav", 100)
    assert enhance_data_dir(data, out, Method("none")).reused == 2
    assert contents(out) == unbroken(data, lambda folder: folder, tmp_path)


def test_the_fingerprint_follows_options_and_model_bytes(tmp_path):
    model = tmp_path / "model.npz"
    model.write_bytes(b"one")
    seen = {fingerprints.of_run(method, "") for method in (Method(model=model), Method(model=model), Method())}
    seen.add(fingerprints.of_run(Method(), "other settings"))
    model.write_bytes(b"two")
    assert len({*seen, fingerprints.of_run(Method(model=model), "")}) == 4
