#!/usr/bin/env bash
# Runs three replicas on a three-node NATS cluster, all on loopback, until Ctrl-C.
# It needs holdfast and nats-server on the PATH.
#   HOLDFAST_TOKEN=... deploy/local.sh [CONFIG]
set -euo pipefail
config=${1:-$(dirname "$0")/config.json}
: "${HOLDFAST_TOKEN:?set it first: export HOLDFAST_TOKEN=\$(openssl rand -hex 32)}"
hash holdfast nats-server

data=$(mktemp -d)
nodes=() replicas=()
stop() {
  ((${#replicas[@]} == 0)) || { kill "${replicas[@]}" || true; wait "${replicas[@]}" || true; }
  ((${#nodes[@]} == 0)) || { kill "${nodes[@]}" || true; wait; }
  rm -rf "$data"
} 2>/dev/null
trap stop EXIT

for n in 1 2 3; do
  nats-server --jetstream --name "nats-$n" --addr 127.0.0.1 --port "422$n" --store_dir "$data/nats-$n" \
    --cluster_name holdfast --cluster "nats://127.0.0.1:622$n" \
    --routes nats://127.0.0.1:6221,nats://127.0.0.1:6222,nats://127.0.0.1:6223 --log "$data/nats-$n.log" &
  nodes+=($!)
  echo "NATS node $n has pid $!"
done

for n in 1 2 3; do
  HOLDFAST_STATE_DIR=$data/replica-$n holdfast serve --listen "127.0.0.1:741$n" --config "$config" \
    --nats nats://127.0.0.1:4221,nats://127.0.0.1:4222,nats://127.0.0.1:4223 &
  replicas+=($!)
  echo "replica $n has pid $!"
done
wait
