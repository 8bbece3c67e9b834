#!/bin/bash
# Forks as many subshells as the argument says. Each inherits the shell's heap and ends at once.
total=0
for ((i = 0; i < $1; i++)); do
  # shellcheck disable=SC2116 # the subshell is what is measured
  total=$((total + $(echo "$i")))
done
echo "$total"
