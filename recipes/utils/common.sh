# shellcheck shell=bash
# Options, checks and messages for every script. Sources ./path.sh, as Kaldi's scripts do.

if [[ -f path.sh ]]; then
  # shellcheck source=/dev/null
  . ./path.sh
fi
set -euo pipefail
export LC_ALL=C
recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# On PATH, the job runner can be named in --cmd even where the clone's path holds spaces.
PATH=$PATH:$recipes/utils
if [[ -n ${KALDI_ROOT-} ]]; then
  PATH+=$(printf ':%s' "$KALDI_ROOT"/{bin,src/*bin,tools/openfst/bin})
fi

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# The comment at the top of the running script.
usage() {
  sed -n '/^# shellcheck/q; 2,$s/^# \{0,1\}//p' "$0"
}

# parse_options "NAME..." COUNT "$@": sets the variable of each `--name value`, and leaves the rest in `arguments`.
# As in Kaldi, --config names a file of shell assignments, which the other options override.
parse_options() {
  local known=" $1 " count=$2 name
  local -A given=()
  shift 2
  arguments=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --*)
        name=${1#--} name=${name//-/_}
        [[ $known == *" $name "* ]] || die "there is no option $1; see --help"
        (($# > 1)) || die "$1 needs a value"
        given[$name]=$2
        shift 2
        ;;
      *) arguments+=("$1") && shift ;;
    esac
  done
  if [[ -n ${given[config]-} ]]; then
    [[ -f ${given[config]} ]] || die "--config: there is no ${given[config]}"
    # shellcheck source=/dev/null
    . "$(realpath -- "${given[config]}")"
  fi
  for name in "${!given[@]}"; do printf -v "$name" %s "${given[$name]}"; done
  if ((${#arguments[@]} != count)); then
    usage >&2
    die "expected $count arguments besides the options, but got ${#arguments[@]}; quote a value that holds spaces"
  fi
}

# need_count MINIMUM VARIABLE...
need_count() {
  local name
  for name in "${@:2}"; do
    if [[ ! ${!name} =~ ^(0|[1-9][0-9]{0,8})$ ]] || ((${!name} < $1)); then
      die "--${name//_/-} must be a whole number from $1 up, not '${!name}'"
    fi
  done
}

# need_choice OPTION "CHOICE..." VALUE...
need_choice() {
  local value
  (($# > 2)) || die "$1 is empty; choose from: $2"
  for value in "${@:3}"; do
    [[ -n $value && " $2 " == *" $value "* ]] || die "$1 cannot be '$value'; choose from: $2"
  done
}

need_kaldi() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "Kaldi's $program is not on PATH. Run beside your path.sh, set KALDI_ROOT, or:
  micromamba create -p ~/kaldi -c conda-forge kaldi && export KALDI_ROOT=~/kaldi"
  done
}

need_nmffront() {
  command -v nmffront >/dev/null || die "nmffront is not on PATH. Activate its environment, or: pip install '${recipes%/*}'"
}

# need_runner CMD
need_runner() {
  command -v "${1%% *}" >/dev/null || die "--cmd names '${1%% *}', which is not on PATH; leave it out to run jobs here"
}

# need_files ADVICE FILE...
need_files() {
  local file
  for file in "${@:2}"; do
    [[ -s $file ]] || die "$file is missing or empty; $1"
  done
}

# Job runners and Kaldi's pipes hand paths to a shell unquoted, and runners replace JOB with a number.
need_plain_paths() {
  local path
  for path; do
    if [[ -z $path || $path == *JOB* || $path == -* || ${path//[_.\/+=@-]/} == *[[:punct:][:space:][:cntrl:]]* ]]; then
      die "Kaldi cannot use the path '$path'. Choose one without spaces, 'JOB' or punctuation other than _./+=@-," \
        "or a link to it"
    fi
  done
}
