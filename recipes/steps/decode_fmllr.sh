#!/usr/bin/env bash
# Decodes with fMLLR: each speaker's first pass gives one affine transform of the features.
# It takes the arguments of decode.sh; see --help.
exec "$(dirname "$(readlink -f "$0")")/decode.sh" --adaptation fmllr "$@"
