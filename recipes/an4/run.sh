#!/usr/bin/env bash
# usage: run.sh --corpus DIR --music-train DIR --music-test DIR [options]
#
# Trains a recogniser on CMU AN4, adds music to the test set, and compares ways of coping with it. Writes
# exp/results.tsv and exp/results.png beside this script. The same command resumes a run that was cut short.
#
#   --corpus DIR        AN4: the folder that holds etc/ and wav/
#   --music-train DIR   music for the dictionaries and for matched training
#   --music-test DIR    music that corrupts the test set
#   --ratios "0 10 20"  speech to music in dB; `clean` adds none, and is reported as inf
#   --systems "unprocessed enhanced paper vts matched enhanced_matched"
#   --adaptations "none mllr fmllr"
#   --utterances N  --train-utterances N  --gaussians 2500     a smaller, quicker run
#   --exp DIR  --seed 0  --nj 2  --cmd run_local.sh  --mfcc-config FILE
#   --stage 0  --stop-stage 6   0 prepare, 1 train, 2 mix, 3 enhance, 4 matched training, 5 decode and adapt, 6 score
# shellcheck source=../utils/experiment.sh
. "$(dirname "$(readlink -f "$0")")/../utils/experiment.sh"

all_systems="unprocessed enhanced paper vts matched enhanced_matched"
corpus='' music_train='' music_test='' ratios="0 10 20" systems=$all_systems adaptations="none mllr fmllr"
utterances='' train_utterances='' gaussians=2500
parse_options "$shared_options corpus music_train music_test ratios systems adaptations utterances train_utterances \
gaussians" 0 "$@"
read -ra system_list <<<"$systems"
read -ra adaptation_list <<<"$adaptations"

need_choice --systems "$all_systems" "${system_list[@]}"
need_choice --adaptations "none mllr fmllr" "${adaptation_list[@]}"
need_count 1 gaussians ${utterances:+utterances} ${train_utterances:+train_utterances}
need_given corpus music_train music_test
need_files "--corpus is CMU's AN4, the folder that holds etc/ and wav/" "$corpus/etc/an4.dic"
need_recogniser
start_experiment "$music_train" "$music_test"

lang=$exp/corpus/lang
size=(--gaussians "$gaussians" --leaves $((gaussians / 6 + 1)))

wanted() {
  local system
  for system; do
    [[ " ${system_list[*]} " != *" $system "* ]] || return 0
  done
  return 1
}

prepare_corpus() {
  "$recipes/an4/prepare.sh" "$2" "$1"
  for part in train test lang; do date +%s >"$1/$part.done"; done
}

# Sets `test_set` and `model` for a system and a ratio.
locate() {
  test_set=$exp/$1/test_$2 model=$exp/model
  case $1 in
    matched) test_set=$exp/unprocessed/test_$2 model=$exp/$1/model_$2 ;;
    enhanced_matched) test_set=$exp/enhanced/test_$2 model=$exp/$1/model_$2 ;;
  esac
}

if in_stage 0 "prepare"; then
  step "$exp/corpus" prepare_corpus "$corpus"
  step "$exp/train" subset_data ${train_utterances:+"--utterances=$train_utterances"} "$exp/corpus/train"
  step "$exp/test" subset_data ${utterances:+"--utterances=$utterances"} "$exp/corpus/test"
fi

if in_stage 1 "train on clean speech"; then
  trained "$exp/model" "$exp/train" "$lang" "${size[@]}"
fi

if in_stage 2 "mix"; then
  for ratio in "${ratio_list[@]}"; do
    mixed "$exp/unprocessed/test_$ratio" "$exp/test" "$music_test" "$ratio"
    if wanted matched enhanced_matched; then
      mixed "$exp/matched/train_$ratio" "$exp/train" "$music_train" "$ratio"
    fi
  done
fi

if in_stage 3 "enhance"; then
  for ratio in "${ratio_list[@]}"; do
    noisy=$exp/unprocessed/test_$ratio
    if wanted enhanced enhanced_matched; then
      bundled_step "$exp/enhanced/dictionary.npz" make_dictionary --music "$music_train"
      bundled_step "$exp/enhanced/test_$ratio" enhance_set --dictionary "$exp/enhanced/dictionary.npz" "$noisy"
    fi
    if wanted enhanced_matched; then
      bundled_step "$exp/enhanced_matched/train_$ratio" enhance_set --dictionary "$exp/enhanced/dictionary.npz" \
        "$exp/matched/train_$ratio"
    fi
    if wanted paper; then
      step "$exp/paper/dictionary.npz" make_dictionary --speech "$exp/train" --music "$music_train"
      step "$exp/paper/test_$ratio" enhance_set --method exemplar --paper --dictionary "$exp/paper/dictionary.npz" "$noisy"
    fi
    if wanted vts; then
      compensated "$exp/vts/test_$ratio" "$noisy" "$exp/train"
    fi
  done
fi

if in_stage 4 "train on mixtures"; then
  for ratio in "${ratio_list[@]}"; do
    for system in matched enhanced_matched; do
      if wanted "$system"; then
        trained "$exp/$system/model_$ratio" "$exp/$system/train_$ratio" "$lang" "${size[@]}"
      fi
    done
  done
fi

# each_result FUNCTION: calls it with each system, adaptation and ratio.
each_result() {
  for ratio in "${ratio_list[@]}"; do
    for system in "${system_list[@]}"; do
      locate "$system" "$ratio"
      for adaptation in "${adaptation_list[@]}"; do "$1"; done
    done
  done
}

decode_result() {
  decoded "$exp/$system/decode_$ratio" "$test_set" "$model" "$adaptation"
}

tabulate_result() {
  local score=$exp/$system/decode_${ratio}_$adaptation/score.txt
  need_files "run from an earlier --stage" "$score"
  row "$system $adaptation $ratio" wer "$score"
}

if in_stage 5 "decode and adapt"; then
  each_result decode_result
fi

if in_stage 6 "score"; then
  each_result tabulate_result >"$exp/rows"
  publish_results "system adaptation ratio_db wer" adaptation
fi
