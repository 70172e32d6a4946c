#!/usr/bin/env bash
# usage: decode.sh [options] GRAPH_DIR DATA DECODE_DIR
#
# Decodes with a Kaldi GMM model (deltas, LDA or SAT), adapts it to each speaker from that first pass, and decodes
# again. Writes the best words to DECODE_DIR/hyp.txt and, if DATA has a text, their score to DECODE_DIR/score.txt
# and, for Kaldi's best_wer.sh, to DECODE_DIR/wer_*. Words first pass through local/wer_*_filter, as in Kaldi.
#
#   --adaptation none   none; mllr moves the model's means; fmllr transforms the features
#   --model FILE        default: final.mdl in the parent of DECODE_DIR
#   --first-pass DIR    reuse an unadapted decode that this script made of the same data with the same model
#   --min-count N       frames of speech needed for a transform (default 1000 for mllr, 500 for fmllr)
#   --classes 32        most regression classes for mllr
#   --silence-weight 0.01   how much silent frames count in a transform
#   --acwt 0.0667  --beam 13  --max-active 7000
#   --nj 4  --cmd run_local.sh  --config FILE (lines such as beam=20)
#   --stage 0           0 first pass, 1 transforms, 2 second pass, 3 score
# shellcheck source=../utils/common.sh
. "$(dirname "$(readlink -f "$0")")/../utils/common.sh"
# shellcheck source=../utils/jobs.sh
. "$recipes/utils/jobs.sh"

adaptation=none model='' first_pass='' min_count='' classes=32 silence_weight=0.01
acwt=0.0667 beam=13 max_active=7000 nj=4 cmd=run_local.sh stage=0
parse_options "adaptation model first_pass min_count classes silence_weight acwt beam max_active nj cmd stage config" \
  3 "$@"
graph=${arguments[0]} data=${arguments[1]} dir=${arguments[2]}
model=${model:-$(dirname "$dir")/final.mdl}
model_dir=$(dirname "$model")

need_choice --adaptation "none mllr fmllr" "$adaptation"
need_count 1 nj classes max_active ${min_count:+min_count}
need_count 0 stage
for name in acwt beam silence_weight; do
  [[ ${!name} =~ ^[0-9]*\.?[0-9]+$ ]] || die "--${name//_/-} must be a number such as 0.1, not '${!name}'"
done
[[ $acwt == *[1-9]* ]] || die "--acwt must be above 0"
need_plain_paths "$graph" "$data" "$dir" "$model" ${first_pass:+"$first_pass"}
need_kaldi gmm-decode-faster apply-cmvn gmm-est-regtree-mllr gmm-est-fmllr-gpost fstconvert compute-wer
need_nmffront
need_runner "$cmd"
need_files "pass --model, or put DECODE_DIR in the model's directory" "$model"
need_files "pass a graph directory from mkgraph.sh" "$graph"/{HCLG.fst,words.txt,phones/silence.csl}
need_files "make features and their statistics first, as make_features.sh does" "$data"/{feats.scp,cmvn.scp,utt2spk,spk2utt}
[[ -z $first_pass ]] || need_files "--first-pass takes a finished decode with --adaptation none" "$first_pass/first.ali"

# A model from speaker-adaptive training expects fMLLR features; final.alimdl is its form for plain ones.
plain_model=$model
if [[ -f ${model%.mdl}.alimdl ]]; then
  plain_model=${model%.mdl}.alimdl
fi
alignments=${first_pass:-$dir}/first.ali
silence=$(<"$graph/phones/silence.csl")
search=("--acoustic-scale=$acwt" "--beam=$beam" "--max-active=$max_active")
feats=$(model_features "$data" "$model_dir")
speech_posteriors="ark:ali-to-post ark:$alignments ark:- |"
speech_posteriors+=" weight-silence-post $silence_weight $silence $plain_model ark:- ark:- |"

join_jobs() {
  each_job "$1" | xargs sort -o "$2"
}

decode_unadapted() {
  run_jobs first_pass gmm-decode-faster "${search[@]}" "$plain_model" "$graph/HCLG.fst" "$feats" \
    "ark,t:$dir/split/JOB/words" "ark,t:$dir/split/JOB/ali"
  join_jobs "$dir/split/JOB/ali" "$dir/first.ali"
  join_jobs "$dir/split/JOB/words" "$dir/words.int"
}

estimate_mllr() {
  local occupancies=
  if [[ -f ${model%.mdl}.occs ]]; then
    occupancies=--state-occs=${model%.mdl}.occs
  fi
  run_once regtree gmm-make-regtree "--sil-phones=$silence" "--max-leaves=$classes" ${occupancies:+"$occupancies"} \
    "$plain_model" "$dir/regtree"
  run_jobs mllr gmm-est-regtree-mllr "--mllr-min-count=${min_count:-1000}" "--spk2utt=ark:$dir/split/JOB/spk2utt" \
    "$plain_model" "$feats" "$speech_posteriors" "$dir/regtree" "ark:$dir/mllr.JOB"
}

decode_mllr() {
  # This decoder cannot read the const FST that mkgraph.sh writes.
  run_jobs second_pass gmm-decode-faster-regtree-mllr "${search[@]}" "--utt2spk=ark:$data/utt2spk" "$plain_model" \
    "fstconvert --fst_type=vector $graph/HCLG.fst |" "$dir/regtree" "$feats" "ark:$dir/mllr.JOB" \
    "ark,t:$dir/split/JOB/words"
}

estimate_fmllr() {
  run_jobs fmllr gmm-post-to-gpost "$plain_model" "$feats" "$speech_posteriors" ark:- \| \
    gmm-est-fmllr-gpost "--fmllr-min-count=${min_count:-500}" "--spk2utt=ark:$dir/split/JOB/spk2utt" \
    "$model" "$feats" ark:- "ark:$dir/trans.JOB"
}

decode_fmllr() {
  run_jobs second_pass gmm-decode-faster "${search[@]}" "$model" "$graph/HCLG.fst" \
    "$feats transform-feats --utt2spk=ark:$data/utt2spk ark:$dir/trans.JOB ark:- ark:- |" "ark,t:$dir/split/JOB/words"
}

# filter_words ref|hyp
filter_words() {
  local filter
  for filter in "local/wer_$1_filter" local/wer_output_filter cat; do
    [[ ! -x $filter ]] || break
  done
  "$filter"
}

score_words() {
  local score
  filter_words ref <"$data/text" >"$dir/split/reference"
  filter_words hyp <"$dir/hyp.txt" >"$dir/split/heard"
  compute-wer --print-args=false --text --mode=all "ark:$dir/split/reference" "ark:$dir/split/heard" \
    >"$dir/wer_$(awk "BEGIN { printf \"%.0f\", 1 / $acwt }")"
  score=$(nmffront score "$dir/split/reference" --hyp "$dir/split/heard")
  tee "$dir/score.txt" <<<"$score"
}

[[ ! -e $dir/lat.1.gz ]] || die "$dir holds one of Kaldi's own decodes; name another directory"
mkdir -p "$dir"
split_speakers "$data"
if ((stage == 2)) && [[ $adaptation != none && $(cat "$dir/num_jobs" 2>/dev/null) != "$nj" ]]; then
  die "--stage 2 needs transforms that were estimated with --nj $nj; use --stage 1"
fi
rm -f "$dir/hyp.txt" "$dir/score.txt" "$dir"/wer_[0-9]*

if ((stage <= 0)) && [[ -z $first_pass || $adaptation == none ]]; then
  decode_unadapted
fi
if ((stage <= 1)) && [[ $adaptation != none ]]; then
  need_files "run from --stage 0" "$alignments"
  rm -f "$dir/num_jobs"
  "estimate_$adaptation"
  echo "$nj" >"$dir/num_jobs"
  unadapted=$(each_job "$dir/log/$adaptation.JOB.log" | xargs awk '/Not enough data to compute global|below min-count/ { n++ }
    END { print n + 0 }')
  if ((unadapted)); then
    echo "Warning: $unadapted speakers have too little speech, and stay unadapted; see --min-count." >&2
  fi
fi
if ((stage <= 2)) && [[ $adaptation != none ]]; then
  rm -f "$dir/words.int"
  "decode_$adaptation"
  join_jobs "$dir/split/JOB/words" "$dir/words.int"
fi

need_files "run from an earlier --stage" "$dir/words.int"
awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' \
  "$graph/words.txt" "$dir/words.int" >"$dir/hyp.txt"
if [[ -s $data/text ]]; then
  score_words
fi
