#!/usr/bin/env bash
# usage: make_features.sh [options] DATA
#
# Gives DATA the 13 static MFCCs of its speech with the music removed, and their statistics for each speaker: the work
# of Kaldi's make_mfcc.sh and compute_cmvn_stats.sh. Logs go to DATA/log and archives to DATA/data.
#
#   --enhance-opts ""   passed on to `nmffront make-mfcc`; "--method none" suits audio that is already enhanced
#   --mfcc-config conf/mfcc.conf  --nj 4  --cmd run_local.sh
#   --stage 0           0 features, 1 statistics
# shellcheck source=../utils/common.sh
. "$(dirname "$(readlink -f "$0")")/../utils/common.sh"
# shellcheck source=../utils/jobs.sh
. "$recipes/utils/jobs.sh"

enhance_opts='' mfcc_config=conf/mfcc.conf nj=4 cmd=run_local.sh stage=0
parse_options "enhance_opts mfcc_config nj cmd stage" 1 "$@"
dir=${arguments[0]}
read -ra options <<<"$enhance_opts"

need_count 1 nj
need_count 0 stage
need_plain_paths "$dir" "$(realpath -m -s -- "$dir")"
need_kaldi compute-cmvn-stats
need_nmffront
need_runner "$cmd"
need_files "pass a Kaldi data directory" "$dir"/{wav.scp,utt2spk,spk2utt}
need_files "pass your model's feature options with --mfcc-config" "$mfcc_config"

if ((stage <= 0)); then
  nmffront make-mfcc --nj "$nj" --cmd "$cmd" --mfcc-config "$mfcc_config" "${options[@]}" "$dir"
fi
need_files "run from --stage 0" "$dir/feats.scp"
compute_statistics
