#!/usr/bin/env bash
# Start a one-node Slurm on the loopback address, and check that runs through it give the bytes of a local run.
#
# Usage, as root, with Debian's slurm-wlm and munge: benchmarks/slurm.sh KALDI_CHECKOUT DATA [METHOD_OPTION...]
# DATA is a valid data directory of 16 kHz audio. Slurm's settings, key and logs stay in a temporary folder.
set -euo pipefail

if [ $# -lt 2 ] || [ ! -f "$1/egs/wsj/s5/utils/slurm.pl" ] || [ ! -f "$2/wav.scp" ]; then
  echo "Usage: $0 KALDI_CHECKOUT DATA [METHOD_OPTION...]" >&2
  exit 2
fi
utils=$(realpath "$1/egs/wsj/s5/utils") data=$(realpath "$2") method=("${@:3}")
node=$(hostname -s) port=${SLURM_TRIAL_PORT:-16817}
# The daemons listen on the address of the host's name.
if [[ $(getent ahostsv4 "$(hostname)") != 127.* ]]; then
  echo "$(hostname) is not a loopback address; run this in a container, or name it in /etc/hosts" >&2
  exit 2
fi

work=$(mktemp -d) daemons=()
export SLURM_CONF=$work/slurm.conf
cd "$work"

stop() {
  local status=$?
  timeout 10 scancel --partition shared || true
  kill "${daemons[@]}" || true
  wait
  if [ $status = 0 ]; then rm -rf "$work"; else echo "Failed; the logs are in $work" >&2; fi
}

wait_for() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.2
  done
  echo "Gave up waiting for: $*" >&2
  return 1
}

is_idle() { [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ] && [ -z "$(squeue --noheader)" ]; }

start_slurm() {
  chmod 755 .
  mkdir state spool
  mungekey --create --keyfile munge.key
  cat >slurm.conf <<EOF
ClusterName=trial
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=$node NodeAddr=127.0.0.1 CPUs=2
PartitionName=shared Nodes=$node Default=YES
EOF
  munged --foreground --key-file munge.key --socket "$work/munge.socket" --pid-file "$work/munged.pid" \
    --seed-file "$work/munged.seed" &>munged.log &
  daemons+=($!)
  wait_for test -S munge.socket
  slurmctld -D &>slurmctld.log &
  daemons+=($!)
  slurmd -D &>slurmd.log &
  daemons+=($!)
  wait_for is_idle
}

# check WHAT FOLDER: the folder is as the local run left it, but for its own name.
check() {
  diff -r -x '.*' -x log -x q -x wav.scp local "$2"
  diff local/wav.scp <(sed "s|$work/$2/|$work/local/|" "$2/wav.scp")
  utils/validate_data_dir.sh --no-feats --no-text "$2" >/dev/null
  echo "ok: $1"
}

array() {
  local command
  command=$(printf '%q ' nmffront enhance "${method[@]}" "$data" "$1")
  sbatch --parsable --array 1-5 "${@:2}" --wrap "$command --job \$SLURM_ARRAY_TASK_ID/5"
}

trap stop EXIT
start_slurm
ln -s "$utils" utils
touch path.sh mfcc.conf
nmffront enhance --no-progress "${method[@]}" "$data" local

for launcher in run.pl slurm.pl; do
  nmffront enhance "${method[@]}" --cmd "utils/$launcher" --nj 3 "$data" "by_$launcher"
  check "enhance --cmd $launcher" "by_$launcher"
done

array by_array --wait >/dev/null
check "enhance --job K/N in an array" by_array

id=$(array cancelled)
wait_for compgen -G 'cancelled/.nmffront/*.journal' >/dev/null
scancel --full --signal KILL "$id"
scancel "$id"
wait_for is_idle
test ! -e cancelled/wav.scp
array cancelled --wait >/dev/null
check "an array that was killed, then submitted again" cancelled

nmffront features --no-progress "${method[@]}" "$data" ark:local.ark
nmffront features "${method[@]}" --cmd utils/slurm.pl --nj 3 "$data" "ark:JOB's features.ark"
cmp local.ark "JOB's features.ark"
echo "ok: features --cmd slurm.pl"

for copy in here there; do utils/copy_data_dir.sh --validate-opts --no-text "$data" $copy/data >/dev/null; done
nmffront make-mfcc --no-progress "${method[@]}" --mfcc-config mfcc.conf --nj 3 here/data
nmffront make-mfcc "${method[@]}" --mfcc-config mfcc.conf --nj 3 --cmd slurm.pl there/data
cmp <(cat here/data/data/*.ark) <(cat there/data/data/*.ark)
utils/validate_data_dir.sh --no-text there/data >/dev/null
echo "ok: make-mfcc --cmd slurm.pl"
