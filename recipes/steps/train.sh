#!/usr/bin/env bash
# usage: train.sh [options] DATA LANG MODEL_DIR
#
# Trains a triphone GMM on deltas from a flat start, and builds MODEL_DIR/graph. It lets the experiments run where
# Kaldi's own steps/ is absent. LANG is laid out as by Kaldi's prepare_lang.sh, and holds G.fst.
#
#   --leaves 400  --gaussians 2500  --nj 4  --cmd run_local.sh
# shellcheck source=../utils/common.sh
. "$(dirname "$(readlink -f "$0")")/../utils/common.sh"
# shellcheck source=../utils/jobs.sh
. "$recipes/utils/jobs.sh"

leaves=400 gaussians=2500 nj=4 cmd=run_local.sh
parse_options "leaves gaussians nj cmd" 3 "$@"
data=${arguments[0]} lang=${arguments[1]} dir=${arguments[2]}

need_count 1 leaves gaussians nj
need_plain_paths "$data" "$lang" "$dir"
need_kaldi gmm-init-mono build-tree compile-graph
need_runner "$cmd"
need_files "pass a data directory with transcripts, features and their statistics" \
  "$data"/{text,feats.scp,cmvn.scp,utt2spk,spk2utt}
need_files "pass a lang directory with a grammar" "$lang"/{topo,words.txt,L.fst,L_disambig.fst,G.fst} \
  "$lang"/phones/{sets.int,roots.int,disambig.int,silence.csl}

work=$dir/split/JOB
model=$dir/split/current.mdl
feats=ark:$work/feats.ark

write_transcripts() {
  local job
  for job in $(seq "$nj"); do
    awk -v unknown="$(saved_options "$lang/oov.int")" '
      FILENAME == ARGV[1] { number[$1] = $2; next }
      FILENAME == ARGV[2] { mine[$1]; next }
      $1 in mine {
        for (i = 2; i <= NF; i++) {
          if (!($i in number) && unknown == "") { print $1 " holds the unknown word " $i > "/dev/stderr"; exit 1 }
          $i = $i in number ? number[$i] : unknown
        }
        print
      }' "$lang/words.txt" "$dir/split/$job/feats.scp" "$data/text" >"$dir/split/$job/text.int" ||
      die "add that word to $lang, or give it an oov.int"
  done
}

compile_graphs() {
  run_jobs "$1_graphs" compile-train-graphs "--read-disambig-syms=$lang/phones/disambig.int" "$dir/tree" "$model" \
    "$lang/L.fst" "ark:$work/text.int" "ark:$work/graphs"
}

# reestimate NAME PASSES FIRST_SIZE LAST_SIZE ALIGN_EVERY: Viterbi training. The model grows for two thirds of the passes.
reestimate() {
  local pass size accumulators growing=$(($2 * 2 / 3))
  read -ra accumulators <<<"$(each_job "$work/acc" | xargs)"
  for pass in $(seq "$2"); do
    size=$((pass < growing ? $3 + ($4 - $3) * pass / growing : $4))
    run_jobs "$1_count$pass" gmm-acc-stats-ali "$model" "$feats" "ark:$work/ali" "$work/acc"
    run_once "$1_update$pass" gmm-est "--mix-up=$size" --power=0.25 "--write-occs=$dir/final.occs" "$model" \
      "gmm-sum-accs - ${accumulators[*]} |" "$model"
    if ((pass % $5 == 0)); then
      run_jobs "$1_align$pass" gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=8 --retry-beam=40 \
        "$model" "ark:$work/graphs" "$feats" "ark:$work/ali"
    fi
  done
}

train_monophones() {
  local dimension
  dimension=$(feat-to-dim --print-args=false "${feats//JOB/1}" -)
  run_once mono_start gmm-init-mono "--shared-phones=$lang/phones/sets.int" "--train-feats=${feats//JOB/1}" \
    "$lang/topo" "$dimension" "$model" "$dir/tree"
  compile_graphs mono
  run_jobs mono_align0 align-equal-compiled "ark:$work/graphs" "$feats" "ark:$work/ali"
  reestimate mono 15 0 $((gaussians / 5)) 1
}

train_triphones() {
  local statistics=$dir/split/tree.acc questions=$dir/split/questions parts
  read -ra parts <<<"$(each_job "$work/tree.acc" | xargs)"
  run_jobs tree_count acc-tree-stats "--ci-phones=$(<"$lang/phones/silence.csl")" "$model" "$feats" "ark:$work/ali" \
    "$work/tree.acc"
  run_once tree_sum sum-tree-stats "$statistics" "${parts[@]}"
  run_once tree_phones cluster-phones "$statistics" "$lang/phones/sets.int" "$questions.int"
  if [[ -f $lang/phones/extra_questions.int ]]; then
    cat "$lang/phones/extra_questions.int" >>"$questions.int"
  fi
  run_once tree_questions compile-questions "$lang/topo" "$questions.int" "$questions"
  run_once tree build-tree "--max-leaves=$leaves" "$statistics" "$lang/phones/roots.int" "$questions" "$lang/topo" \
    "$dir/tree"
  mv "$model" "$dir/split/mono.mdl"
  run_once tri_start gmm-init-model "$dir/tree" "$statistics" "$lang/topo" "$model"
  run_jobs tri_align0 convert-ali "$dir/split/mono.mdl" "$model" "$dir/tree" "ark:$work/ali" "ark:$work/tri.ali" \&\& \
    mv "$work/tri.ali" "$work/ali"
  compile_graphs tri
  reestimate tri 17 "$leaves" "$gaussians" 4
}

make_graph() {
  mkdir -p "$dir/graph/phones"
  cp "$lang/words.txt" "$dir/graph/"
  cp "$lang/phones/silence.csl" "$dir/graph/phones/"
  run_once graph compile-graph --self-loop-scale=0.1 "--read-disambig-syms=$lang/phones/disambig.int" "$dir/tree" \
    "$model" "$lang/L_disambig.fst" "$lang/G.fst" "$dir/graph/HCLG.fst"
}

[[ ! -e $dir/final.mdl ]] || die "$dir already holds a model; delete it or name another directory"
mkdir -p "$dir"
split_speakers "$data"
write_transcripts
run_jobs features copy-feats "$(model_features "$data" "$dir")" "$feats"
train_monophones
train_triphones
make_graph
mv "$model" "$dir/final.mdl"
rm -r "$dir/split"
