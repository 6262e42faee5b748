#!/usr/bin/env bash
# no_exceptions.sh PROGRAM: without exceptions, an error prints its text and aborts.
set -euo pipefail
ulimit -c 0
program="$1"

# aborts_with MISTAKE TEXT
aborts_with() {
  local printed status=0
  printed="$("$program" "$1" 2>&1 >/dev/null)" || status=$?
  if [[ $status != $((128 + $(kill -l ABRT))) || $printed != *"$2"* ]]; then
    echo "$1: status $status, and this text: $printed"
    return 1
  fi
}

"$program" none
aborts_with tolerance 'error[bad_tolerance]'
aborts_with mismatch 'error[mismatch]: the logits'
aborts_with key "error[missing_item]"
aborts_with kind 'error[wrong_kind]'
