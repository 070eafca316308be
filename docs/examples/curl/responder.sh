#!/usr/bin/env bash
# Answers partners' requests for quotes, until it is ended.
set -euo pipefail
# shellcheck source=docs/examples/curl/gateway.sh
. "$(dirname "$0")/gateway.sh"

of_request() { jq -r ".messages[0] | $1 // empty" <<<"$pulled"; }

quote() {
  printf 'Quote for '
  if [ -n "$(of_request .payloadUrl)" ]; then api "$(of_request .payloadUrl)"; else of_request .payload | base64 -d; fi
  printf ': 3.85 EUR'
}

jq -n --arg subject "$subjects.RESPONDER.REQUEST" '{$subject}' | api /v1/listeners/sales -X PUT --json @- >/dev/null

while pulled=$(api '/v1/listeners/sales/pull?max=1&wait=20s' -X POST); do
  [ -n "$(of_request .delivery)" ] || continue
  if [ "$(of_request .fields.operationType)" != notify ]; then
    # A request that is not confirmed comes again.
    quote | publish RESPONDER.RESPONSE "closure=$(of_request .fields.closure)" >/dev/null || continue
  fi
  of_request '{deliveries: [.delivery]}' | api /v1/listeners/sales/confirm --json @- >/dev/null
done
exit 1
