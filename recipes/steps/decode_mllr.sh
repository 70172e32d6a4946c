#!/usr/bin/env bash
# Decodes with model-space MLLR: each speaker's first pass moves the means of the Gaussians.
# It takes the arguments of decode.sh; see --help.
exec "$(dirname "$(readlink -f "$0")")/decode.sh" --adaptation mllr "$@"
