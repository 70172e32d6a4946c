# shellcheck shell=bash
# Running Kaldi's programs over a data directory in parallel jobs. Callers set `cmd`, `nj` and `dir`.
# shellcheck disable=SC2154

# split_speakers DATA: deals whole speakers to $dir/split/JOB, and lowers `nj` if there are too few.
split_speakers() {
  local speakers job
  speakers=$(grep -c '[^[:space:]]' "$1/spk2utt")
  nj=$((nj < speakers ? nj : speakers))
  rm -rf "$dir/split"
  for job in $(seq "$nj"); do
    mkdir -p "$dir/split/$job"
    awk -v job="$job" -v nj="$nj" 'NF && n++ % nj == job - 1' "$1/spk2utt" >"$dir/split/$job/spk2utt"
    awk 'NR == FNR { for (i = 2; i <= NF; i++) mine[$i]; next } $1 in mine' \
      "$dir/split/$job/spk2utt" "$1/feats.scp" >"$dir/split/$job/feats.scp"
  done
}

# model_features DATA MODEL_DIR: prints the pipe that gives job JOB the features which that model was trained on.
model_features() {
  local pipe
  pipe="ark:apply-cmvn $(saved_options "$2/cmvn_opts") --utt2spk=ark:$1/utt2spk scp:$1/cmvn.scp"
  pipe+=" scp:$dir/split/JOB/feats.scp ark:- |"
  if [[ -f $2/final.mat ]]; then
    echo "$pipe splice-feats $(saved_options "$2/splice_opts") ark:- ark:- | transform-feats $2/final.mat ark:- ark:- |"
  else
    echo "$pipe add-deltas $(saved_options "$2/delta_opts") ark:- ark:- |"
  fi
}

saved_options() {
  if [[ -f $1 ]]; then tr '\n' ' ' <"$1"; fi
}

# run_jobs NAME COMMAND...
run_jobs() {
  $cmd "JOB=1:$nj" "$dir/log/$1.JOB.log" "${@:2}" || die "$1 failed; see $dir/log/$1.*.log"
}

# run_once NAME COMMAND...
run_once() {
  $cmd "$dir/log/$1.log" "${@:2}" || die "$1 failed; see $dir/log/$1.log"
}

# each_job PATTERN: the pattern once for each job, with its number in place of JOB.
each_job() {
  local job
  for job in $(seq "$nj"); do echo "${1//JOB/$job}"; done
}

# Each speaker's mean and variance, for the data directory $dir.
compute_statistics() {
  local archive
  archive=$(cd "$dir" && pwd)/data/cmvn.ark
  mkdir -p "$dir/data"
  run_once cmvn compute-cmvn-stats "--spk2utt=ark:$dir/spk2utt" "scp:$dir/feats.scp" "ark,scp:$archive,$dir/cmvn.scp"
}
