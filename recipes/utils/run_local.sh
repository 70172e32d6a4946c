#!/usr/bin/env bash
# usage: run_local.sh [JOB=FIRST:LAST] LOG COMMAND...
#
# The default --cmd: runs jobs side by side on this machine. It takes the arguments of Kaldi's run.pl, which
# conda-forge's Kaldi lacks. A shell reads COMMAND, so `\|` makes a pipe; an argument with spaces stays whole.
# shellcheck disable=SC2089,SC2090
set -euo pipefail

first=1 last=1 variable=JOB
if [[ ${1-} =~ ^([A-Za-z_]+)=([0-9]+):([0-9]+)$ ]]; then
  variable=${BASH_REMATCH[1]} first=${BASH_REMATCH[2]} last=${BASH_REMATCH[3]}
  shift
fi
if (($# < 2)); then
  echo "usage: run_local.sh [JOB=FIRST:LAST] LOG COMMAND..." >&2
  exit 1
fi
log=$1 line=
for word in "${@:2}"; do
  if [[ -z $word || $word == *[[:space:]]* ]]; then
    word=\'${word//\'/\'\\\'\'}\'
  fi
  line+="$word "
done

run_job() {
  local job_log=${log//$variable/$1} job_line=${line//$variable/$1}
  mkdir -p "$(dirname "$job_log")"
  echo "# $job_line" >"$job_log"
  if ! bash -o pipefail -c "$job_line" </dev/null >>"$job_log" 2>&1; then
    echo "run_local.sh: job $1 failed; its log is $job_log" >&2
    return 1
  fi
}
export -f run_job
export log line variable
# Unlike a script's background jobs, those of xargs stop on Ctrl-C.
# shellcheck disable=SC2016
seq "$first" "$last" | xargs -n 1 -P "$((last - first + 1))" bash -c 'run_job "$1"' _ || exit 1
