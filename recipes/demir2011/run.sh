#!/usr/bin/env bash
# usage: run.sh --data DIR --music DIR [--model DIR] [options]
#
# The experiments of Demir, Cemgil and Saraçlar (2011): a looped jingle under speech, removed by each method and
# reconstruction. Writes exp/results.tsv and exp/results.png beside this script. The same command resumes a run.
#
#   --data DIR          clean speech at 16 kHz
#   --music DIR         a folder or a file; the first 4 s of a track make a jingle
#   --jingles 1         how many tracks to use
#   --enrol DIR         speech that trains the NMF baseline (default: the bundled speech)
#   --model DIR  --graph MODEL/graph  --mfcc-config FILE     a Kaldi GMM recogniser; without it there is no WER
#   --ratios "0 5 10 15 20"
#   --offsets "aligned arbitrary"    the jingle starts on a catalog frame, or at any sample
#   --catalogs "whole clustered"
#   --utterances N      test on this many
#   --exp DIR  --seed 0  --nj 2  --cmd run_local.sh
#   --stage 0  --stop-stage 1     0 prepare, 1 run
# shellcheck source=../utils/paper.sh
. "$(dirname "$(readlink -f "$0")")/../utils/paper.sh"

jingles=1 ratios="0 5 10 15 20" offsets="aligned arbitrary" catalogs="whole clustered"
parse_options "$shared_options jingles offsets catalogs" 0 "$@"
read -ra offset_list <<<"$offsets"
read -ra catalog_list <<<"$catalogs"

need_choice --offsets "aligned arbitrary" "${offset_list[@]}"
need_choice --catalogs "whole clustered" "${catalog_list[@]}"
need_count 1 jingles
start_paper ${enrol:+"$enrol"}

cut_jingles() { "$python" "$recipes/demir2011/cut_jingles.py" "${@:2}" "$1"; }

make_catalog() { nmffront catalog "${@:2}" "$1"; }

# separate SYSTEM CATALOG_FILE OPTION...
separate() {
  local enhanced=${noisy%/*}/${catalog}_$1 run=step
  # The default method runs the bundled network, and the baseline may train on the bundled speech.
  if [[ $1 == default || ($1 == nmf_* && -z $enrol) ]]; then run=bundled_step; fi
  "$run" "$enhanced" enhance_set --catalog "$exp/$2.npz" "${@:3}" "$noisy"
  report "$offset $catalog $1 $ratio" "$noisy" "$enhanced"
}

# Tables 1, 2 and 4 for the whole catalog, 5 to 7 for the clustered one. Each method clusters in its own way.
compare_methods() {
  local pmm=(--method catalog --paper) nmf=(--method nmf ${enrol:+--dictionary "$exp/speech.npz"})
  local pmm_catalog=pmm nmf_catalog=nmf
  report "$offset $catalog unprocessed $ratio" "$noisy" "$noisy"
  if [[ $catalog == whole ]]; then
    pmm_catalog=whole nmf_catalog=whole
    separate default whole
    separate pmm_tr whole "${pmm[@]}" --reconstruction time
  fi
  separate pmm_er "$pmm_catalog" "${pmm[@]}" --reconstruction expectation
  separate pmm_pr "$pmm_catalog" "${pmm[@]}" --reconstruction posterior
  separate nmf_er "$nmf_catalog" "${nmf[@]}" --reconstruction expectation
  separate nmf_pr "$nmf_catalog" "${nmf[@]}" --reconstruction posterior
}

if in_stage 0 "prepare"; then
  prepare_model
  step "$exp/test" subset_data ${utterances:+"--utterances=$utterances"} "$data"
  step "$exp/jingles" cut_jingles "--count=$jingles" "$music"
  step "$exp/whole.npz" make_catalog "$exp/jingles"
  for clustering in pmm nmf; do
    step "$exp/$clustering.npz" make_catalog --cluster "$clustering" "$exp/jingles"
  done
  if [[ -n $enrol ]]; then
    step "$exp/speech.npz" make_dictionary --speech "$enrol" --music "$exp/jingles"
  fi
fi

if in_stage 1 "mix, separate, decode and score"; then
  for offset in "${offset_list[@]}"; do
    samples=1
    if [[ $offset == aligned ]]; then samples=512; fi
    for ratio in "${ratio_list[@]}"; do
      noisy=$exp/${offset}_$ratio/unprocessed
      mixed "$noisy" "$exp/test" "$exp/jingles" "$ratio" "--offset-step=$samples"
      for catalog in "${catalog_list[@]}"; do compare_methods; done
    done
    for catalog in "${catalog_list[@]}"; do report "$offset $catalog unprocessed inf" "$exp/test" "$exp/test"; done
  done
  publish_results "offsets catalog system ratio_db $measures" offsets catalog
fi
