# shellcheck shell=bash
# What the two papers' recipes share: any data directory, an optional recogniser, and one table of results.
# shellcheck disable=SC2034,SC2154

# shellcheck source=experiment.sh
. "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

data='' music='' model='' graph='' utterances='' enrol=''
shared_options+=" data music model graph utterances enrol ratios"
measures="wer wer_ci95 words smr sar si_sdr"

# start_paper [AUDIO...]
start_paper() {
  need_count 1 ${utterances:+utterances}
  need_given data music ${enrol:+enrol} ${model:+model} ${graph:+graph}
  need_files "--data and --enrol take Kaldi data directories" "$data/wav.scp" ${enrol:+"$enrol/wav.scp"}
  if [[ -n $model ]]; then
    graph=${graph:-$model/graph}
    need_recogniser
    need_plain_paths "$model" "$graph"
    need_files "--model takes the directory of a Kaldi GMM model" "$model/final.mdl"
    need_files "pass --graph" "$graph/HCLG.fst"
    need_files "word error rates need transcripts; leave out --model to measure separation alone" "$data/text"
  else
    echo "There is no --model, so only separation is measured, and every WER is NA." >&2
  fi
  start_experiment "$data" "$music" "$@"
  : >"$exp/rows"
}

# link_model OUT MODEL_FILE GRAPH_FILE: the user's model, laid out as train.sh would, so that nothing is written beside it.
link_model() {
  local file
  mkdir "$1"
  for file in "${2%/*}"/{final.mdl,final.alimdl,final.occs,final.mat,cmvn_opts,delta_opts,splice_opts}; do
    if [[ -f $file ]]; then ln -s "$file" "$1/"; fi
  done
  ln -s "${3%/*}" "$1/graph"
}

prepare_model() {
  if [[ -n $model ]]; then
    step "$exp/model" link_model "$model/final.mdl" "$graph/HCLG.fst"
  fi
}

# report "LABEL..." NOISY SET [ADAPTATION [MODEL]]: adds a row for SET, which was made from the mixtures NOISY.
report() {
  local adaptation=${4:-none} recogniser=${5:-$exp/model} scores=()
  if [[ -f $3/wav.scp && -f $2/clean.scp ]]; then
    step "$3.separation" score_audio "$2" "$3"
    scores+=("$3.separation")
  fi
  if [[ -n $model ]]; then
    decoded "$3.${recogniser##*/}" "$3" "$recogniser" "$adaptation"
    scores+=("$3.${recogniser##*/}_$adaptation/score.txt")
  fi
  row "$1" "$measures" "${scores[@]}" >>"$exp/rows"
}
