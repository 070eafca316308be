#!/usr/bin/env bash
# Asks a partner for a quote, and prints the reply: initiator.sh PARTNER TEXT
set -euo pipefail
# shellcheck source=docs/examples/curl/gateway.sh
. "$(dirname "$0")/gateway.sh"

conversation=$(printf %s "$2" | publish INITIATOR.REQUEST "toTp=$1" operationID=Orders/1.0/Quote | jq -r .conversation)

# In place of a listener on INITIATOR.RESPONSE, this waits for the conversation to end.
outcome=$(api "/v1/conversations/$conversation?wait=1m")
if [ "$(jq -r .state <<<"$outcome")" != completed ]; then
  jq -r '.statusMsg // .state' <<<"$outcome" >&2
  exit 1
fi
api "$(jq -r .response.payloadUrl <<<"$outcome")"
echo
