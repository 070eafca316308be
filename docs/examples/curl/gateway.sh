# shellcheck shell=bash
# The private API with curl (7.87 or later) and jq.

# api PATH [CURL-OPTION...]. The token goes through a pipe, since other users can see a command line.
api() {
  curl --silent --show-error --fail --header @<(echo "Authorization: Bearer $WAYBILL_TOKEN") "${@:2}" "$WAYBILL_URL$1"
}

# publish SUFFIX NAME=VALUE..., with the payload on standard input.
publish() {
  local field fields=()
  for field in "${@:2}"; do fields+=(--url-query "$field"); done
  api "/v1/subjects/$subjects.$1" "${fields[@]}" --header 'Content-Type: text/plain' --data-binary @-
}

subjects=$(api /v1/node | jq -r '"\(.prefix).\(.installation).EZComm"')
