#!/usr/bin/env bash
# Rebuilds the bundled dictionary and network into WORK. It needs Debian's apt-get, a C++ compiler and the train extra.
#
# usage: recipes/model/run.sh DATA WORK
#
# DATA holds speech/train and speech/train_voices (Kaldi data directories with relative paths), music/train,
# music/more_training.tsv (a header, then a Debian package and a path in it on each line) and an4.
set -euo pipefail
if [ $# -ne 2 ] || [ ! -f "$1/music/more_training.tsv" ]; then
  sed -n '2,7s/^# \?//p' "$0" >&2
  exit 2
fi
here=$(dirname "$(realpath "$0")")
data=$(realpath "$1")
mkdir -p "$2"
cd "$2"

if [ ! -e games/.done ]; then
  tail -n +2 "$data/music/more_training.tsv" | cut -f1 | sort -u | xargs apt-get download
  for package in ./*.deb; do dpkg -x "$package" games; done
  touch games/.done
fi
python3 "$here/prepare.py" "$data" games .

nmffront dictionary --speech speech/voices --music "$data/music/train" \
  --speech-seconds 180 --music-seconds 120 --compress dictionary.npz
nmffront train --from-scratch --compile \
  --speech speech/train --speech speech/voices --speech "$data/an4/wav/an4_clstk" \
  --music music/train --music "$data/music/train" model.npz
