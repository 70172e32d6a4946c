"""Cut-down recipes on real Kaldi, and what the scripts say when something is missing."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

RECIPES = Path(__file__).resolve().parents[2] / "recipes"
OUR_PATH = str(Path(sys.executable).parent)
SYSTEMS = ("unprocessed", "enhanced", "vts", "matched", "enhanced_matched")


def run(script, *arguments, cwd=None, path=None, kaldi_root="", succeeds=True):
    path = f"{OUR_PATH}:{path or os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHON": sys.executable, "KALDI_ROOT": str(kaldi_root)}
    command = [RECIPES / script, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert (result.returncode == 0) == succeeds, result.stderr
    return result


def results(exp, *labels):
    rows = csv.DictReader((exp / "results.tsv").read_text().splitlines(), delimiter="\t")
    return {tuple(row[label] for label in labels): row for row in rows}


@pytest.fixture(scope="module")
def an4_options(shared, need, tmp_path_factory):
    need("gmm-decode-faster-regtree-mllr", "compile-graph")
    spaced = tmp_path_factory.mktemp("links") / "my data"
    spaced.symlink_to(shared / "data")
    music = ["--music-train", spaced / "music/train", "--music-test", spaced / "music/unknown"]
    size = ["--ratios", "10", "--train-utterances", "148", "--gaussians", "500", "--nj", "1"]
    return ["--corpus", spaced / "an4", *music, *size]


@pytest.fixture(scope="module")
def an4(an4_options, tmp_path_factory):
    exp = tmp_path_factory.mktemp("an4")
    command = ["an4/run.sh", *an4_options, "--exp", exp, "--utterances", "50", "--systems", " ".join(SYSTEMS)]
    run(*command)
    return exp, command


def test_an4_enhancement_lowers_the_wer(an4):
    exp, _ = an4
    assert (exp / "results.tsv").read_text().startswith("system\tadaptation\tratio_db\twer\n")
    assert (exp / "results.png").stat().st_size
    wer = {key: float(row["wer"]) for key, row in results(exp, "system", "adaptation").items()}
    assert set(wer) == {(system, adaptation) for system in SYSTEMS for adaptation in ("none", "mllr", "fmllr")}
    for system in SYSTEMS[1:]:
        assert wer[system, "none"] < wer["unprocessed", "none"]
    for adaptation in ("mllr", "fmllr"):
        assert wer["enhanced", adaptation] < wer["unprocessed", adaptation]
    kaldi_score = (exp / "enhanced/decode_10_mllr/wer_15").read_text()
    assert float(kaldi_score.split()[1]) == wer["enhanced", "mllr"]


@pytest.mark.parametrize("adaptation", ["mllr", "fmllr"])
def test_the_second_pass_uses_transforms_that_fit_the_speech_better(an4, adaptation):
    # Five utterances of each speaker are too few to move the WER reliably.
    def likelihood(log):
        text = (an4[0] / "unprocessed" / log).read_text()
        # The decoder's figure carries the acoustic scale, and lacks the Jacobian of a feature transform.
        jacobian = sum(map(float, re.findall(r"logdet is (\S+)", text)))
        return float(re.search(r"log-likelihood per frame is (\S+)", text)[1]) / 0.0667 + jacobian

    adapted = likelihood(f"decode_10_{adaptation}/log/second_pass.1.log")
    assert adapted > likelihood("decode_10_none/log/first_pass.1.log") + 0.5


def test_a_rerun_redoes_only_what_depends_on_a_change(an4):
    exp, command = an4
    table = (exp / "results.tsv").read_text()
    shutil.rmtree(exp / "vts/decode_10_none")
    remade = [line.strip() for line in run(*command).stderr.splitlines() if line.startswith("  ")]
    assert remade == [f"vts/decode_10_{adaptation}" for adaptation in ("none", "mllr", "fmllr")]
    assert (exp / "results.tsv").read_text() == table


def test_the_paper_system_runs_and_a_new_seed_is_not_served_old_mixtures(an4_options, tmp_path):
    command = ["an4/run.sh", *an4_options, "--exp", tmp_path, "--utterances", "1", "--train-utterances", "30"]
    run(*command, "--systems", "paper", "--adaptations", "none")
    assert list(results(tmp_path, "system", "adaptation", "ratio_db")) == [("paper", "none", "10")]
    choice = (tmp_path / "unprocessed/test_10/utt2music").read_text()
    run(*command, "--systems", "paper", "--seed", "1", "--stage", "2", "--stop-stage", "2")
    assert (tmp_path / "unprocessed/test_10/utt2music").read_text() != choice


def test_mllr_reads_a_const_graph_and_ignores_the_number_of_jobs(an4, tmp_path):
    exp, _ = an4
    shutil.copytree(exp / "model/graph", tmp_path / "graph")
    subprocess.check_call(["fstconvert", "--fst_type=const", exp / "model/graph/HCLG.fst", tmp_path / "graph/HCLG.fst"])
    options = ["--nj", "3", "--model", exp / "model/final.mdl"]
    run("steps/decode_mllr.sh", *options, "graph", exp / "enhanced/test_10", "decode", cwd=tmp_path)
    assert (tmp_path / "decode/hyp.txt").read_text() == (exp / "enhanced/decode_10_mllr/hyp.txt").read_text()


def test_a_failed_job_fails_the_script_and_names_its_log(an4, tmp_path):
    exp, _ = an4
    (tmp_path / "final.mdl").write_text("not a model")
    result = run("steps/decode.sh", exp / "model/graph", exp / "enhanced/test_10", tmp_path / "out", succeeds=False)
    assert f"{tmp_path}/out/log/first_pass.1.log" in result.stderr
    assert not (tmp_path / "out/hyp.txt").exists()


def test_the_drop_in_scripts_make_a_directory_that_decodes(an4, tmp_path):
    exp, _ = an4
    (tmp_path / "path.sh").write_text("touch sourced$UNSET_VARIABLE\n")
    run("steps/enhance.sh", "--nj", "2", exp / "unprocessed/test_10", "data", cwd=tmp_path)
    options = ["--enhance-opts", "--method none", "--mfcc-config", RECIPES / "an4/mfcc.conf", "--nj", "2"]
    run("steps/make_features.sh", *options, "data", cwd=tmp_path)
    (tmp_path / "decode.config").write_text("beam=12 # as in Kaldi's conf/\nlattice_beam=6\nmax_active=1\n")
    options = ["--model", exp / "model/final.mdl", "--nj", "99", "--max-active", "900", "--config", "decode.config"]
    score = run("steps/decode_fmllr.sh", *options, exp / "model/graph", "data", "decode", cwd=tmp_path).stdout
    assert float(score.split()[1]) < float(results(exp, "system", "adaptation")["unprocessed", "fmllr"]["wer"])
    assert (tmp_path / "sourced").exists()
    assert "--beam=12 --max-active=900" in (tmp_path / "decode/log/second_pass.1.log").read_text()


def test_scoring_uses_the_recipes_own_word_filters(an4, tmp_path):
    exp, _ = an4
    shutil.copytree(exp / "enhanced/decode_10_none", tmp_path / "decode")
    (tmp_path / "local").mkdir()
    (tmp_path / "local/wer_output_filter").write_text("#!/bin/sh\nawk '{ print $1, $1 }'\n")
    (tmp_path / "local/wer_output_filter").chmod(0o755)
    options = ["--stage", "3", "--model", exp / "model/final.mdl", exp / "model/graph", exp / "enhanced/test_10"]
    assert run("steps/decode.sh", *options, "decode", cwd=tmp_path).stdout.startswith("wer 0.00\n")


def test_raj_recipe(an4, shared, tmp_path):
    exp, out = an4[0], tmp_path / "exp"
    (tmp_path / "music/all rock").mkdir(parents=True)
    parts = (shared / "data/music" / name for name in ("train/rock_feelings.ogg", "familiar/rock_feelings.flac"))
    track = np.concatenate([soundfile.read(part)[0] for part in parts])
    soundfile.write(tmp_path / "music/all rock/track.wav", track, 16000)
    size = ["--utterances", "1", "--ratios", "5", "--windows", "25", "--solver", "fast", "--nj", "1"]
    inputs = ["--data", exp / "test", "--music", tmp_path / "music", "--model", exp / "model"]
    run("raj2010/run.sh", *inputs, *size, "--exp", out)

    assert soundfile.info(out / "music/train/all-rock/0.wav").duration == 60
    assert soundfile.info(out / "music/test/all-rock/0.wav").frames == len(track) - 60 * 16000
    tested, enrolled = ({*(out / name / "wav.scp").read_text().splitlines()} for name in ("test", "enrol_known"))
    assert not tested & enrolled
    rows = results(out, "figure", "system", "ratio_db")
    for figure, system in [("1", "known_speaker_and_genre"), ("2", "pooled_speaker"), ("window", "25ms")]:
        assert float(rows[figure, system, "5"]["smr"]) > float(rows[figure, "unprocessed", "5"]["smr"]) + 1
    assert rows["3", "nmf+mllr", "inf"]["wer"] != "NA"


def test_demir_recipe_without_a_recogniser(shared, tmp_path):
    options = ["--music", shared / "data/music/jingles", "--utterances", "1", "--ratios", "0", "--nj", "1"]
    run(
        "demir2011/run.sh",
        "--data",
        ".",
        *options,
        "--offsets",
        "aligned",
        "--exp",
        tmp_path,
        cwd=shared / "data/speech/dev",
    )
    rows = results(tmp_path, "catalog", "system", "ratio_db")
    assert {row["wer"] for row in rows.values()} == {"NA"}
    assert float(rows["whole", "pmm_tr", "0"]["si_sdr"]) > float(rows["whole", "pmm_pr", "0"]["si_sdr"]) > 5
    assert float(rows["clustered", "nmf_pr", "0"]["sar"]) > float(rows["clustered", "nmf_er", "0"]["sar"])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--corpus", "nowhere"], "there is no nowhere"),
        (["--corpus", "."], "holds etc/ and wav/"),
        (["--music-test", ""], "pass --music-test"),
        (["--music-test", "."], "nor audio files"),
        (["--exp", "my exp"], "without spaces"),
        (["--exp", "a;b"], "without spaces"),
        (["--exp", "."], "holds other files"),
        (["--ratios", "0,10"], "not '0,10'"),
        (["--ratios", "0", "10"], "quote a value"),
        (["--systems", "best"], "choose from"),
        (["--nj", "0"], "whole number"),
        (["--cmd", "absent.pl --mem 2G"], "'absent.pl'"),
        (["--ratio", "0"], "no option --ratio"),
    ],
)
def test_bad_options_stop_the_recipe_before_any_work(an4_options, tmp_path, options, advice):
    (tmp_path / "mine").touch()
    assert advice in run("an4/run.sh", *an4_options, "--exp", "exp", *options, cwd=tmp_path, succeeds=False).stderr
    assert os.listdir(tmp_path) == ["mine"]


def test_missing_kaldi_and_a_missing_model_are_named(need, tmp_path):
    need("gmm-decode-faster")
    arguments = ["steps/decode_mllr.sh", "graph", "data", "exp/decode"]
    assert "micromamba create" in run(*arguments, cwd=tmp_path, path="/usr/bin:/bin", succeeds=False).stderr
    kaldi_root = Path(shutil.which("gmm-decode-faster")).parents[1]
    result = run(*arguments, cwd=tmp_path, path="/usr/bin:/bin", kaldi_root=kaldi_root, succeeds=False)
    assert "exp/final.mdl is missing" in result.stderr


def test_the_job_runner_numbers_jobs_keeps_arguments_whole_and_sees_failures_in_pipes(tmp_path):
    run("utils/run_local.sh", "JOB=1:2", "log/JOB.log", "printf", "%s.", "it's $JOB", "|", "tee", "JOB", cwd=tmp_path)
    assert [(tmp_path / job).read_text() for job in "12"] == ["it's $1.", "it's $2."]
    command = ["utils/run_local.sh", "JOB=1:2", "log/JOB.log", "test", "JOB", "=", "1", "|", "cat"]
    assert run(*command, cwd=tmp_path, succeeds=False).stderr == "run_local.sh: job 2 failed; its log is log/2.log\n"
