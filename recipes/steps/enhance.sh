#!/usr/bin/env bash
# usage: enhance.sh [options] DATA ENHANCED_DATA
#
# Copies a data directory with the music removed from its audio. A run that was cut short resumes.
#
#   --enhance-opts ""   passed on to `nmffront enhance`, as in "--dictionary my.npz"
#   --nj 4  --cmd run_local.sh
#   --stage 0           0 enhance, 1 validate (where utils/validate_data_dir.sh exists)
# shellcheck source=../utils/common.sh
. "$(dirname "$(readlink -f "$0")")/../utils/common.sh"

enhance_opts='' nj=4 cmd=run_local.sh stage=0
parse_options "enhance_opts nj cmd stage" 2 "$@"
data=${arguments[0]} enhanced=${arguments[1]}
read -ra options <<<"$enhance_opts"

need_count 1 nj
need_count 0 stage
need_plain_paths "$data" "$enhanced"
need_nmffront
need_runner "$cmd"
need_files "pass a Kaldi data directory" "$data/wav.scp"

if ((stage <= 0)); then
  nmffront enhance --nj "$nj" --cmd "$cmd" "${options[@]}" "$data" "$enhanced"
fi
if [[ -x utils/validate_data_dir.sh ]]; then
  utils/validate_data_dir.sh --no-feats --no-text "$enhanced"
fi
