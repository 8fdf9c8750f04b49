#!/usr/bin/env bash
# Rewrites default.pgo, the CPU profile that guides the compiler, from a mix of loads. Run by "make profile".
set -euo pipefail
cd "$(dirname "$0")/../.."

data=$(mktemp -d)
cp bin/sett "$data" # the profile records where the binary is
"$data/sett" serve --data "$data/broker" --amqp 127.0.0.1:5680 --http 127.0.0.1:15680 --log-level warn &
broker=$!
trap 'kill "$broker"; wait "$broker"; rm -rf "$data"' EXIT
export SETT_URL=http://guest:guest@127.0.0.1:15680
curl -fsS --retry 5 --retry-connrefused "$SETT_URL/readyz" >/dev/null 2>&1

loads=(
  "--size 16B --transient --confirm 0 --prefetch 0"
  "--size 1KiB"
  "--consumers 8 --prefetch 1 --confirm 100"
  "--exchange fanout --queues 10"
  "--exchange topic --queues 10 --bindings 300 --transient --confirm 0 --prefetch 0"
  "--backlog"
  "--http --batch 1 --publishers 32 --consumers 0"
  "--http --publishers 8 --consumers 8"
  "--http --publishers 8 --consumers 8 --backlog --count 600000"
)
seconds=5
curl -fsS -o "$data/profile" "$SETT_URL/debug/pprof/profile?seconds=$((seconds * (${#loads[@]} + 1)))" &
profiler=$!
for load in "${loads[@]}"; do
  read -ra flags <<<"$load"
  bin/sett perf --amqp amqp://guest:guest@127.0.0.1:5680/ --time "${seconds}s" "${flags[@]}" 2>/dev/null
done
wait "$profiler"
cp "$data/profile" cmd/sett/default.pgo
