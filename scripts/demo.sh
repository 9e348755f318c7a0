# shellcheck shell=bash
# Sourced by the demos, whose arguments it reads. When a demo ends, this kills its processes and deletes its data.

root=$(cd "$(dirname "$0")/.." && pwd)
[[ -n ${HALFMQ_BIN-} ]] || "$root/scripts/build"
PATH=${HALFMQ_BIN:-$root/build/bin}:$PATH
unset "${!HALFMQ_@}"

work=$(mktemp -d)
export SHOP_ORDERS_DB=${1:-$work/orders.db} SHOP_STOCK_DB=${2:-${1:-$work/stock.db}} HALFMQ_TIMEOUT=60s
readonly orders=600 items=450
declare -A pid

say() { printf '\n%s\n' "$*"; }
seen() { printf '   ok: %s\n' "$*"; }

stop() {
  kill -KILL "${pid[$1]}" 2>/dev/null || true
  wait "${pid[$1]}" 2>/dev/null || true
  unset "pid[$1]"
}

clean_up() {
  for name in "${!pid[@]}"; do stop "$name"; done
  halfmq-shop demolish || true
  rm -rf "$work"
}
trap clean_up EXIT

fail() {
  echo "FAILED: $*" >&2
  tail -n 5 "$work"/*.log >&2
  exit 1
}

# Waits until a command succeeds.
await() {
  local deadline=$((SECONDS + 60))
  until "$@" >"$work/await.log" 2>&1; do
    ((SECONDS < deadline)) || fail "$*"
    sleep 0.05
  done
}

# launch NAME COMMAND... runs the command in the background, with its output in $work/NAME.log.
launch() {
  : >"$work/$1.log"
  "${@:2}" >>"$work/$1.log" 2>&1 &
  pid[$1]=$!
}

# start_broker NAME [OPTION]...
start_broker() {
  launch "$1" halfmq-broker --data-dir "$work/$1" --rocketmq-listen off --admin-listen off "${@:2}"
  await grep -q ' ready ' "$work/$1.log"
}

# start_service NAME [OPTION]...
start_service() { launch "$1" halfmq-shop "$1" --items "$items" "${@:2}"; }

audit() {
  await halfmq-shop audit --orders "$1"
  seen "$(cat "$work/await.log")"
}

open_transaction() { halfmq txn list | awk 'NR == 2 { print $1 }'; }
all_placed() { grep -q ready "$work/orders.log"; }
all_settled() { [[ -z $(open_transaction) ]] && halfmq group list | awk 'NR > 1 && $3 + $4 > 0 { exit 1 }'; }

conclude() {
  await all_settled
  audit "$orders"
  say "Audited by SQL: no order was lost, no item was taken twice, and none was oversold."
}
