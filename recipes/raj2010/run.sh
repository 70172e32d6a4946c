#!/usr/bin/env bash
# usage: run.sh --data DIR --music DIR [--model DIR] [options]
#
# The experiments of Raj, Virtanen, Chaudhuri and Singh (2010). Writes exp/results.tsv and exp/results.png beside
# this script. The same command resumes a run that was cut short.
#
#   --data DIR          clean speech. Without --enrol, every other utterance of a speaker gives the exemplars
#   --enrol DIR         other speech of the same speakers, for the exemplars
#   --music DIR         tracks, with the genre as subfolder or as name up to the first _. A track's first minute gives
#                       the exemplars, and the rest corrupts the speech
#   --music-test DIR    corrupt with these tracks instead
#   --model DIR  --graph MODEL/graph  --mfcc-config FILE     a Kaldi GMM recogniser; without it there is no WER
#   --train DIR  --lang DIR     the model's training data, for Figure 3's VTS and matched baselines
#   --figures "1 2 3 window"  --ratios "-5 0 5 10 15 20"  --genres "jazz rock" (default: each one)
#   --windows "25 40 60 80 120"  --window-ratio 5     the window sweep, in ms and dB
#   --solver paper      `fast` swaps the 200 updates for the default exemplar method in Figures 1 to 3
#   --utterances N      test on this many
#   --exp DIR  --seed 0  --nj 2  --cmd run_local.sh
#   --stage 0  --stop-stage 1     0 prepare, 1 run
# shellcheck source=../utils/paper.sh
. "$(dirname "$(readlink -f "$0")")/../utils/paper.sh"

music_test='' train='' lang='' figures="1 2 3 window" ratios="-5 0 5 10 15 20" genres=''
windows="25 40 60 80 120" window_ratio=5 solver=paper
parse_options "$shared_options music_test train lang figures genres windows window_ratio solver" 0 "$@"
read -ra figure_list <<<"$figures"
read -ra window_list <<<"$windows"

need_choice --figures "1 2 3 window" "${figure_list[@]}"
need_choice --solver "paper fast" "$solver"
need_ratios --window-ratio "$window_ratio"
[[ $windows =~ ^[0-9][0-9\ ]*$ ]] || die "--windows takes whole milliseconds, as in \"40 60\", not '$windows'"
need_given ${music_test:+music_test} ${train:+train} ${lang:+lang}
if [[ -n $train$lang ]]; then
  [[ -n $train && -n $lang && -n $model ]] || die "the VTS and matched baselines need --train, --lang and --model together"
  need_plain_paths "$lang"
  need_files "pass the model's training data and lang directory" "$train"/{wav.scp,text} "$lang/G.fst"
fi
start_paper ${enrol:+"$enrol"} ${music_test:+"$music_test"} ${train:+"$train"}

method=(--method exemplar)
if [[ $solver == paper ]]; then method+=(--paper); fi

split_music() { "$python" "$recipes/raj2010/split_music.py" "${@:2}" "$1"; }

make_genre_dictionary() { make_dictionary "$1" --speech "$2" --music "$3/train"; }

# The music folder comes whole, so that the step depends on it.
mix_genre() {
  local tracks=$5/test
  [[ $6 == all ]] || tracks+=/$6
  mix_set "$1" "--ratio=$2" "--seed=$3" "$4" "$tracks"
}

# corrupted OUT CLEAN GENRE RATIO
corrupted() { mixing_step "$1" "$2" "$4" mix_genre "$4" "$seed" "$2" "$exp/music" "$3"; }

# Each of these leaves its set in a variable of its name.
noisy() {
  noisy=$exp/$1_$2/unprocessed
  corrupted "$noisy" "$exp/test" "$1" "$2"
}

# enhanced NAME DICTIONARY OPTION...
enhanced() {
  enhanced=${noisy%/*}/$1
  step "$enhanced" enhance_set --dictionary "$exp/$2.npz" "${@:3}" "$noisy"
}

figure_1() {
  local genre_list
  read -ra genre_list <<<"${genres:-$(cd "$exp/music/test" && echo *)}"
  need_choice --genres "$(cd "$exp/music/test" && echo *)" "${genre_list[@]}"
  for genre in "${genre_list[@]}"; do
    for ratio in "${ratio_list[@]}"; do
      noisy "$genre" "$ratio"
      report "1 $genre unprocessed $ratio" "$noisy" "$noisy"
      enhanced known_genre known "${method[@]}" --genre "$genre"
      report "1 $genre known_speaker_and_genre $ratio" "$noisy" "$enhanced"
    done
  done
}

figure_2() {
  for ratio in "${ratio_list[@]}"; do
    noisy all "$ratio"
    report "2 all unprocessed $ratio" "$noisy" "$noisy"
    for speakers in known pooled; do
      enhanced "$speakers" "$speakers" "${method[@]}"
      report "2 all ${speakers}_speaker $ratio" "$noisy" "$enhanced"
    done
  done
}

figure_3() {
  local with_clean=("${ratio_list[@]}")
  [[ " ${ratio_list[*]} " == *" inf "* ]] || with_clean+=(inf)
  for ratio in "${with_clean[@]}"; do
    noisy all "$ratio"
    enhanced known known "${method[@]}"
    report "3 all unprocessed $ratio" "$noisy" "$noisy"
    report "3 all unprocessed+mllr $ratio" "$noisy" "$noisy" mllr
    report "3 all nmf $ratio" "$noisy" "$enhanced"
    report "3 all nmf+mllr $ratio" "$noisy" "$enhanced" mllr
    if [[ -n $train ]]; then
      compensated "${noisy%/*}/vts" "$noisy" "$exp/train"
      report "3 all vts $ratio" "$noisy" "${noisy%/*}/vts"
    fi
    if [[ -n $train && $ratio != inf ]]; then
      corrupted "${noisy%/*}/train" "$exp/train" all "$ratio"
      trained "${noisy%/*}/matched" "${noisy%/*}/train" "$lang"
      report "3 all matched $ratio" "$noisy" "$noisy" none "${noisy%/*}/matched"
    fi
  done
}

figure_window() {
  noisy all "$window_ratio"
  report "window all unprocessed $window_ratio" "$noisy" "$noisy"
  for window in "${window_list[@]}"; do
    enhanced "window_$window" known --method exemplar --paper --window-ms "$window"
    report "window all ${window}ms $window_ratio" "$noisy" "$enhanced"
  done
}

if in_stage 0 "prepare"; then
  test_half=(--half=even) enrol_half=(--half=odd)
  if [[ -n $enrol ]]; then test_half=() enrol_half=(); fi
  prepare_model
  step "$exp/test" subset_data "${test_half[@]}" ${utterances:+"--utterances=$utterances"} "$data"
  step "$exp/enrol_known" subset_data "${enrol_half[@]}" "${enrol:-$data}"
  step "$exp/enrol_pooled" subset_data --speaker-prefix=pooled- "$exp/enrol_known"
  step "$exp/music" split_music ${music_test:+--test "$music_test"} "$music"
  for speakers in known pooled; do
    step "$exp/$speakers.npz" make_genre_dictionary "$exp/enrol_$speakers" "$exp/music"
  done
  if [[ -n $train ]]; then
    step "$exp/train" subset_data "$train"
  fi
fi

if in_stage 1 "mix, enhance, decode and score"; then
  for figure in "${figure_list[@]}"; do "figure_$figure"; done
  publish_results "figure music system ratio_db $measures" figure music
fi
