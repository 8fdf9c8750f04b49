#!/bin/sh
# Runs three nodes on loopback until it is interrupted. Its arguments are passed to each "sett serve".
# If one node is killed the others keep running, so that a failover can be tested.
set -eu
sett=${SETT:-bin/sett}
dir=${SETT_CLUSTER_DIR:-sett-cluster}

umask 077
mkdir -p "$dir"
[ -s "$dir/secret" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$dir/secret"
SETT_CLUSTER_SECRET=$(cat "$dir/secret")
export SETT_CLUSTER_SECRET SETT_CLUSTER_PEERS=127.0.0.1:25672,127.0.0.1:25673,127.0.0.1:25674

pids=
trap 'kill $pids 2>/dev/null || true; wait; exit' INT TERM HUP
for node in 1 2 3; do
  port=$((5671 + node))
  "$sett" serve --data "$dir/$node" --amqp "127.0.0.1:$port" --http "127.0.0.1:1$port" --cluster-listen "127.0.0.1:2$port" "$@" &
  pids="$pids $!"
  echo "node $node: process $!, AMQP on port $port, http://127.0.0.1:1$port"
done
wait
