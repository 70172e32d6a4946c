#!/usr/bin/env bash
# usage: prepare.sh CORPUS DIR
#
# Turns CMU AN4 into the data directories DIR/train and DIR/test, and DIR/lang, whose grammar is a loop of
# equally likely words. CORPUS holds etc/ and wav/, with audio as FLAC, WAV or SPHERE.
# shellcheck source=../utils/common.sh
. "$(dirname "$(readlink -f "$0")")/../utils/common.sh"

parse_options "" 2 "$@"
corpus=${arguments[0]} dir=${arguments[1]}
lang=$dir/lang
need_kaldi fstcompile fstarcsort
need_files "CORPUS is CMU's AN4, the folder that holds etc/ and wav/" \
  "$corpus"/etc/an4{.dic,_train.fileids,_test.fileids,_train.transcription,_test.transcription}
[[ ! -e $dir/train && ! -e $dir/test && ! -e $lang ]] || die "$dir already holds data; name a new directory"
corpus=$(cd "$corpus" && pwd)

# Ids such as an406-fcaw-b become fcaw-an406-b, since Kaldi needs utterances to sort by speaker.
prepare_data() {
  local out=$dir/$1 file prompt speaker microphone suffix
  mkdir -p "$out"
  tr -d '\r' <"$corpus/etc/an4_$1.fileids" | awk NF | while read -r file; do
    IFS=- read -r prompt speaker microphone <<<"${file##*/}"
    for suffix in flac wav sph none; do
      [[ ! -f $corpus/wav/$file.$suffix ]] || break
    done
    [[ $suffix != none ]] || die "there is no $corpus/wav/$file.flac, .wav or .sph; unpack the whole corpus"
    echo "$speaker-$prompt-$microphone $corpus/wav/$file.$suffix"
  done | sort >"$out/wav.scp"
  sed -E 's#</?s>##g; s/[()\r]//g' "$corpus/etc/an4_$1.transcription" |
    awk 'NF { split($NF, id, "-"); $NF = ""; sub(/ $/, ""); print id[2] "-" id[1] "-" id[3], $0 }' | sort >"$out/text"
  awk '{ split($1, id, "-"); print $1, id[1] }' "$out/wav.scp" >"$out/utt2spk"
  awk '{ own[$2] = own[$2] " " $1 } END { for (speaker in own) print speaker own[speaker] }' "$out/utt2spk" |
    sort >"$out/spk2utt"
}

number_lines() {
  awk 'BEGIN { print "<eps> 0" } { print $1, NR }'
}

# hmm "PHONE..." "NEXT..."...: an entry of the topology. Each list holds the equally likely successors of one state.
hmm() {
  printf '%s\n' "${@:2}" | awk -v phones="$1" '
    BEGIN { print "<TopologyEntry> <ForPhones>", phones, "</ForPhones>" }
    { printf "<State> %d <PdfClass> %d", NR - 1, NR - 1
      for (i = 1; i <= NF; i++) printf " <Transition> %d %f", $i, 1 / NF
      print " </State>" }
    END { print "<State>", NR, "</State> </TopologyEntry>" }'
}

# Phones to words. Words start from state 1, and even odds put silence, from state 2, before and after each.
lexicon_fst() {
  awk 'BEGIN { half = log(2); last = 2; print 0, 1, "<eps> <eps>", half; print 0, 1, "SIL <eps>", half; print "2 1 SIL <eps>" }
    { from = 1; word = $1
      for (i = 2; i < NF; i++) { print from, ++last, $i, word; from = last; word = "<eps>" }
      print from, 1, $NF, word, half; print from, 2, $NF, word, half }
    END { print 1 }' |
    fstcompile "--isymbols=$lang/phones.txt" "--osymbols=$lang/words.txt" | fstarcsort --sort_type=olabel
}

prepare_lang() {
  local lexicon marked phones
  mkdir -p "$lang/phones"
  lexicon=$(sed -E 's/\([0-9]+\)//; s/\r//' "$corpus/etc/an4.dic" | awk NF)
  # A closing #1, #2... keeps homophones and prefixes apart, so that the graph can be determinised.
  marked=$(awk '{ word = $1; $1 = ""; print word $0, "#" ++seen[$0] }' <<<"$lexicon")
  awk '{ print $1 }' <<<"$lexicon" | sort -u | number_lines >"$lang/words.txt"
  {
    echo SIL
    awk '{ for (i = 2; i <= NF; i++) print $i }' <<<"$lexicon" | sort -u
    awk '{ print $NF }' <<<"$marked" | sort -u
  } | number_lines >"$lang/phones.txt"
  echo 1 >"$lang/phones/silence.csl"
  awk '/^#/ { print $2 }' "$lang/phones.txt" >"$lang/phones/disambig.int"
  awk '!/^[#<]/ { print $2 }' "$lang/phones.txt" >"$lang/phones/sets.int"
  sed 's/^/shared split /' "$lang/phones/sets.int" >"$lang/phones/roots.int"
  phones=$(tail -n +2 "$lang/phones/sets.int" | xargs)
  printf '%s\n' "<Topology>" "$(hmm "$phones" "0 1" "1 2" "2 3")" \
    "$(hmm 1 "0 1 2 3" "1 2 3 4" "1 2 3 4" "1 2 3 4" "4 5")" "</Topology>" >"$lang/topo"
  lexicon_fst <<<"$lexicon" >"$lang/L.fst"
  lexicon_fst <<<"$marked" >"$lang/L_disambig.fst"
  awk '$2 { words = $2 } END { for (w = 1; w <= words; w++) print 0, 0, w, w, log(words + 1); print 0, log(words + 1) }' \
    "$lang/words.txt" | fstcompile >"$lang/G.fst"
}

prepare_data train
prepare_data test
prepare_lang
